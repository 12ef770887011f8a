"""Past repairs: what each did, what its quarantine holds, and undo, resume and purge."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from inspector.model.run import Outcome, Run, RunState
from inspector.model.text import byte_size, count
from inspector.model.typed_times import local_time
from inspector.tui.access import console_of, jobs_of, why_no_repair
from inspector.tui.jobs import Follower
from inspector.tui.repair.result import result_lines
from inspector.tui.screens.page import Page
from inspector.tui.text import DOUBT, FAULT, GOOD, MUTED, cell, from_home, say
from inspector.tui.widgets.key_bar import Hint
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph, Prose, labelled

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen

_STYLES = {RunState.FINISHED: GOOD, RunState.INTERRUPTED: FAULT, RunState.STOPPED: DOUBT}
_COLUMNS = (("RUN", 5), ("STARTED", 18), ("STATE", 13), ("REPAIRED", 14), ("QUARANTINE", 12))


class HistoryScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u,z", "undo"),
        Binding("r", "resume"),
        Binding("x", "purge"),
        Binding("H", "leave"),
    ]

    def __init__(self, main: MainScreen) -> None:
        super().__init__(main, "Repairs, newest first")
        self._runs: list[Run] = []
        self._menu, self._reader, self._titles = Menu(), Pager(), Prose()
        self._follower = Follower(
            jobs_of(self),
            lambda: self.bench.revision,
            self.bench.history.runs,
            self._show,
            lambda error: console_of(self).tell(error, bad=True),
        )

    def body(self) -> ComposeResult:
        yield from (self._titles, self._menu, self._reader)

    def on_mount(self) -> None:
        self.run_worker(self._follower.follow())

    def on_screen_resume(self) -> None:
        self._follower.hurry()

    @property
    def _chosen(self) -> Run | None:
        place = self._menu.highlighted
        return None if place is None else self._runs[place]

    def _show(self, runs: list[Run]) -> None:
        self._menu.display = self._reader.display = bool(runs)
        if not runs:
            self._titles.show([say("This store has not been repaired yet.", MUTED)])
        elif runs[::-1] != self._runs:
            self._runs = runs[::-1]
            titles = "".join(title.ljust(width) for title, width in _COLUMNS)
            self._titles.show([say(f"  {titles}BY", f"bold {MUTED}")])
            self._menu.show(map(self._line, self._runs), choose=self._menu.highlighted or 0)
            self._menu.focus()
            held = byte_size(sum(run.quarantine_bytes for run in runs))
            self.box.border_subtitle = say(f"{count(len(runs), 'repair')}, {held} in quarantine")

    def _line(self, run: Run) -> Content:
        made = run.count(Outcome.DONE, Outcome.UNDONE, Outcome.LEFT)
        cells = (
            (str(run.id), ""),
            (local_time(run.started_at, self.bench.settings.zone, "%Y-%m-%d %H:%M"), ""),
            (run.state, _STYLES.get(run.state, MUTED)),
            (f"{made:,} of {len(run.results):,}", ""),
            (byte_size(run.quarantine_bytes), ""),
        )
        pairs = zip(cells, _COLUMNS, strict=True)
        parts = (cell(text, width, style) for (text, style), (_, width) in pairs)
        return Content.assemble(*parts, say(run.user))

    def on_option_list_option_highlighted(self) -> None:
        if run := self._chosen:
            self._reader.show(self._account(run))
            self.keys.show(("↑↓", "choose"), *self._offers(run), ("tab", "scroll"), ("esc", "back"))

    def _account(self, run: Run) -> Iterator[Paragraph]:
        yield from result_lines(run.results, None, self.app.size.width - 6)
        if run.quarantine_bytes:
            yield Content("")
            yield labelled("quarantine", from_home(run.quarantine), 12)

    def _offers(self, run: Run) -> Iterator[Hint]:
        if why_no_repair(self.bench) or run.state is RunState.RUNNING:
            return
        if run.state is RunState.PURGED:
            if run.quarantine_bytes:
                yield "x", "finish its purge"
            return
        interrupted = run.state is RunState.INTERRUPTED
        if interrupted or run.count(Outcome.DONE):
            yield "u", "undo"
        if interrupted or (run.state is RunState.STOPPED and run is self._runs[0]):
            yield "r", "resume"
        if not interrupted:
            yield "x", "purge its quarantine"

    def _offered(self, key: str) -> Run | None:
        run = self._chosen
        return run if run and key in dict(self._offers(run)) else None

    def action_undo(self) -> None:
        if run := self._offered("u"):
            self.main.attempt(self.main.wizard.undo(run))

    def action_resume(self) -> None:
        if self._offered("r"):
            self.main.attempt(self.main.wizard.resume())

    def action_purge(self) -> None:
        if run := self._offered("x"):
            self.main.attempt(self._purge(run))

    async def _purge(self, run: Run) -> None:
        await self.main.wizard.purge(run)
        self._follower.hurry()
