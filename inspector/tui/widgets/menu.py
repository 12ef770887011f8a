"""A list to choose from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList


class Menu(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]

    def show(self, lines: Iterable[Content], *, choose: int | None = None) -> None:
        """The highlight stays where it was, unless `choose` moves it."""
        place = self.highlighted if choose is None else choose
        self.set_options(list(lines))
        if place is not None and self.option_count:
            self.highlighted = min(place, self.option_count - 1)
