"""A question with a few answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.widgets import OptionList

from inspector.tui.screens.dialog import Dialog
from inspector.tui.text import say
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Paragraph, Prose

_Answer = TypeVar("_Answer")


class Choice(Dialog[_Answer]):
    def __init__(
        self, title: str, text: Sequence[Paragraph], choices: Sequence[tuple[str, _Answer]]
    ) -> None:
        super().__init__(title, ("↑↓", "choose"), ("enter", "go on"), ("esc", "not now"))
        self._text, self._choices = text, choices

    def body(self) -> ComposeResult:
        if self._text:
            yield Prose(self._text, id="lead")
        yield Menu(*(say(label) for label, _ in self._choices))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._choices[event.option_index][1])
