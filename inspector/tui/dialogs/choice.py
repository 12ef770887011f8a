"""A question with a few answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from textual.widgets import OptionList

from inspector.tui.dialogs.dialog import Dialog
from inspector.tui.text import say
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Paragraph, Prose

_Answer = TypeVar("_Answer")


class Choice(Dialog[_Answer]):
    def __init__(
        self, title: str, text: Sequence[Paragraph], choices: Sequence[tuple[str, _Answer]]
    ) -> None:
        super().__init__(title, ("↑↓", "choose"), ("enter", "go on"), ("esc", "not now"))
        self._answers = [answer for _, answer in choices]
        self.body = [Prose(text, id="lead")] if text else []
        self.body.append(Menu(*(say(label) for label, _ in choices)))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._answers[event.option_index])
