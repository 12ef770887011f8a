"""Something to read before going on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from textual.binding import Binding

from inspector.tui.dialogs.dialog import Dialog
from inspector.tui.widgets.key_bar import Hint
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph

_Answer = TypeVar("_Answer")


class Message(Dialog[_Answer]):
    BINDINGS = [Binding("enter", "leave")]

    def __init__(self, title: str, text: Sequence[Paragraph], *hints: Hint) -> None:
        super().__init__(title, ("enter", "close"), *hints)
        self.pager = Pager(text)
        self.body = [self.pager]
