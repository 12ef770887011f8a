"""Asks before anything is changed. The answer is No until a person makes it Yes."""

from __future__ import annotations

from collections.abc import Sequence

from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Input

from inspector.tui.dialogs.dialog import Dialog
from inspector.tui.text import DOUBT, KEY
from inspector.tui.widgets.filter_bar import Field
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph, Prose


class Confirm(Dialog[bool]):
    AUTO_FOCUS = "Field, #no"
    BINDINGS = [
        Binding("y", "agree"),
        Binding("n", "leave"),
        Binding("left,right", "app.focus_next"),
    ]

    def __init__(
        self, title: str, text: Sequence[Paragraph], verb: str, *, word: str = "", step: str = ""
    ) -> None:
        """If there is a `word`, the only way to agree is to type it."""
        agree = ("enter", f"{verb}, once the word is typed") if word else ("y", verb)
        super().__init__(title, agree, ("esc", "cancel"), step=step)
        self._word, pager = word, Pager(text)
        pager.can_focus = False
        if word:
            self.body = [pager, Prose([self._prompt("")], id="prompt"), Field()]
        else:
            no = Button("Cancel", id="no", compact=True)
            yes = Button(Content(f"Yes, {verb}"), id="yes", compact=True)
            self.body = [pager, Horizontal(no, yes, id="buttons")]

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
