"""A few fields to fill in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Label

from inspector.model.errors import InspectorError
from inspector.tui.dialogs.dialog import Dialog
from inspector.tui.text import DOUBT, MUTED, say
from inspector.tui.widgets.filter_bar import Field
from inspector.tui.widgets.prose import Prose

_Answer = TypeVar("_Answer")


class Question(NamedTuple):
    label: str
    value: str = ""
    example: str = ""


class Form(Dialog[_Answer]):
    BINDINGS = [
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]

    def __init__(
        self,
        title: str,
        text: str,
        questions: Sequence[Question],
        read: Callable[..., _Answer],
        *,
        verb: str = "go on",
        note: str = "",
    ) -> None:
        """`read` gets each field's text, and raises `InspectorError` to have it corrected."""
        tab = [("tab", "next field")] if len(questions) > 1 else []
        super().__init__(title, ("enter", verb), *tab, ("esc", "cancel"))
        self._read = read
        self._note = Prose([say(note, MUTED)] if note else [], id="note")
        self.body = [Prose([say(text)], id="lead")]
        width = max(len(question.label) for question in questions) + 2
        for label, value, example in questions:
            field = Field(value, example)
            field.select_on_focus = True
            name = Label(say(label.ljust(width), "bold"))
            self.body.append(Horizontal(name, field, classes="question"))
        self.body.append(self._note)

    def on_input_submitted(self) -> None:
        try:
            self.answer(self._read(*(field.value.strip() for field in self.query(Field))))
        except InspectorError as error:
            self._note.show([say(str(error), DOUBT)])
