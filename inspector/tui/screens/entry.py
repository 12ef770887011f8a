"""One entry's proof and provenance, kept live."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from inspector.tui.access import why_no_repair
from inspector.tui.pages.payload import payload_page
from inspector.tui.pages.provenance import provenance_text
from inspector.tui.screens.page import TextPage
from inspector.tui.text import MUTED, say
from inspector.tui.widgets.prose import Paragraph
from inspector.workbench.views import Row

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen


class EntryScreen(TextPage):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "leave"),
        Binding("o", "compare"),
        Binding("c", "copy"),
        Binding("r", "repair"),
        Binding("b", "payload"),
    ]

    def __init__(self, main: MainScreen, row: Row) -> None:
        hints = [("r", "repair")] * (not why_no_repair(main.bench))
        hints += [("o", "compare to origin"), ("c", "copy")]
        hints += [("b", "bytes")] * bool(row.entry.path)
        super().__init__(main, row.key, self._write, *hints, state=lambda: main.bench.revision)
        self._row = row

    def _write(self) -> list[Paragraph]:
        if not (row := next(self.bench.rows([self._row.number]), None)):
            return [say("The store no longer lists this entry.", MUTED)]
        return list(provenance_text(self.bench.provenance(row), self.bench.settings.zone))

    def action_compare(self) -> None:
        self.main.attempt(self.main.actions.compare(self._row))

    def action_copy(self) -> None:
        self.main.attempt(self.main.actions.copy_proof(self._row))

    def action_payload(self) -> None:
        self.app.push_screen(payload_page(self.main, self._row))

    def action_repair(self) -> None:
        self.action_leave()
        self.main.attempt(self.main.wizard.repair(entry=self._row))
