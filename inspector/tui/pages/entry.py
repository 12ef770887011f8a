"""The page that shows one entry's proof and provenance, kept live."""

from __future__ import annotations

from collections.abc import Callable

from textual.binding import Binding

from inspector.tui.compare import compare
from inspector.tui.context import Context
from inspector.tui.pages.page import TextPage
from inspector.tui.pages.payload import payload_page
from inspector.tui.pages.provenance import copy_proof, provenance_text
from inspector.tui.text import MUTED, say
from inspector.tui.widgets.prose import Paragraph
from inspector.workbench.views import Row


class EntryScreen(TextPage):
    BINDINGS = [
        Binding("enter", "leave"),
        Binding("o", "compare"),
        Binding("c", "copy"),
        Binding("r", "repair"),
        Binding("b", "payload"),
    ]

    def __init__(self, context: Context, row: Row, on_repair: Callable[[], None]) -> None:
        hints = [("r", "repair")] if context.can_repair else []
        hints += [("o", "compare to origin"), ("c", "copy")]
        hints += [("b", "bytes")] if row.entry.path else []
        super().__init__(context, row.key, self._write, *hints, state=lambda: self.bench.revision)
        self._row, self._on_repair = row, on_repair

    def _write(self) -> list[Paragraph]:
        if not (row := next(self.bench.rows([self._row.number]), None)):
            return [say("The store no longer lists this entry.", MUTED)]
        return list(provenance_text(self.bench.provenance(row), self.context.zone))

    def action_compare(self) -> None:
        self.context.attempt(compare(self.context, [self._row.number]))

    def action_copy(self) -> None:
        self.context.attempt(copy_proof(self.context, self._row))

    def action_payload(self) -> None:
        self.app.push_screen(payload_page(self.context, self._row))

    def action_repair(self) -> None:
        self.action_leave()
        self._on_repair()
