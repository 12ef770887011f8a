"""A box over the screen: a title, a body, and the keys that work in it."""

from __future__ import annotations

from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from inspector.tui.text import say
from inspector.tui.widgets.key_bar import Hint, KeyBar

_Answer = TypeVar("_Answer")


class Dialog(ModalScreen[_Answer | None]):
    """A subclass fills `body`. The answer is None when the dialog is left with `esc`."""

    BINDINGS = [Binding("escape,q", "leave")]

    def __init__(self, title: str, *hints: Hint, step: str = "") -> None:
        super().__init__()
        self.keys, self.box = KeyBar(*hints), Vertical(id="box")
        self.body: list[Widget] = []
        self.box.border_title = say(title)
        self.box.border_subtitle = say(step) if step else None

    def compose(self) -> ComposeResult:
        with self.box:
            yield from self.body
            yield self.keys

    def answer(self, value: _Answer | None) -> None:
        """A second key may arrive before the box has closed."""
        if self.is_active:
            self.dismiss(value)

    def action_leave(self) -> None:
        self.answer(None)
