"""A few fields to fill in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Label

from inspector.model.errors import InspectorError
from inspector.tui.screens.dialog import Dialog
from inspector.tui.text import DOUBT, MUTED, say
from inspector.tui.widgets.filter_bar import Field
from inspector.tui.widgets.prose import Prose

_Answer = TypeVar("_Answer")


class Question(NamedTuple):
    label: str
    value: str = ""
    example: str = ""


class Form(Dialog[_Answer]):
    BINDINGS: ClassVar[list[BindingType]] = [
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
        self._text, self._questions, self._read = text, questions, read
        self._note = Prose([say(note, MUTED)] if note else [], id="note")

    def body(self) -> ComposeResult:
        yield Prose([say(self._text)], id="lead")
        width = max(len(question.label) for question in self._questions) + 2
        for label, value, example in self._questions:
            field = Field(value, example)
            field.select_on_focus = True
            yield Horizontal(Label(say(label.ljust(width), "bold")), field, classes="question")
        yield self._note

    def on_input_submitted(self) -> None:
        try:
            self.answer(self._read(*(field.value.strip() for field in self.query(Field))))
        except InspectorError as error:
            self._note.show([say(str(error), DOUBT)])
