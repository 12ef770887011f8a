"""Something to read before going on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from inspector.tui.screens.dialog import Dialog
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph


class Message(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "leave")]

    def __init__(self, title: str, text: Sequence[Paragraph]) -> None:
        super().__init__(title, ("enter", "close"))
        self._text = text

    def body(self) -> ComposeResult:
        yield Pager(self._text)
