"""Asks before anything is changed. The answer is No until a person makes it Yes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Input

from inspector.tui.screens.dialog import Dialog
from inspector.tui.text import DOUBT, KEY
from inspector.tui.widgets.filter_bar import Field
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph, Prose


class Confirm(Dialog[bool]):
    AUTO_FOCUS = "Field, #no"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("n", "leave"),
        Binding("left,right", "app.focus_next"),
    ]

    def __init__(
        self, title: str, text: Sequence[Paragraph], verb: str, *, word: str = "", step: str = ""
    ) -> None:
        """With a `word`, only typing it agrees."""
        agree = ("enter", f"{verb}, once the word is typed") if word else ("y", verb)
        super().__init__(title, agree, ("esc", "cancel"), step=step)
        self._text, self._verb, self._word = text, verb, word

    def body(self) -> ComposeResult:
        reader = Pager(self._text)
        reader.can_focus = False
        yield reader
        if self._word:
            yield Prose([self._prompt("")], id="prompt")
            yield Field()
        else:
            with Horizontal(id="buttons"):
                yield Button("Cancel", id="no", compact=True)
                yield Button(Content(f"Yes, {self._verb}"), id="yes", compact=True)

    def _prompt(self, before: str) -> Content:
        return Content.assemble((before, DOUBT), "Type ", (self._word, KEY), " to go on:")

    def action_agree(self) -> None:
        if not self._word:
            self.answer(True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.answer(event.button.id == "yes")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.value.strip().lower() == self._word:
            self.answer(True)
        else:
            self.query_one("#prompt", Prose).show([self._prompt("Nothing was changed. ")])
