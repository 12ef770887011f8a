"""The page of past repairs: what each did and keeps, with keys to undo, resume and purge."""

from __future__ import annotations

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content

from inspector.model.run import Outcome, Run, RunState
from inspector.model.text import byte_size, count
from inspector.model.typed_times import local_time
from inspector.tui.context import Context
from inspector.tui.jobs import Follower
from inspector.tui.pages.page import Page
from inspector.tui.repair.result import result_lines
from inspector.tui.repair.wizard import Wizard
from inspector.tui.text import DOUBT, FAULT, GOOD, MUTED, cell, from_home, say
from inspector.tui.widgets.key_bar import Hint
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Pager, Paragraph, Prose, labelled
from inspector.workbench.history import repaired_of_all

_STYLES = {RunState.FINISHED: GOOD, RunState.INTERRUPTED: FAULT, RunState.STOPPED: DOUBT}
_COLUMNS = (("RUN", 5), ("STARTED", 18), ("STATE", 13), ("REPAIRED", 14), ("QUARANTINE", 12))


class HistoryScreen(Page):
    BINDINGS = [
        Binding("u,z", "offer('u')"),
        Binding("r", "offer('r')"),
        Binding("x", "offer('x')"),
        Binding("H", "leave"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context, "Repairs, newest first")
        self._runs: list[Run] = []
        self._menu, self._pager, self._titles = Menu(), Pager(), Prose()
        self.body = [self._titles, self._menu, self._pager]
        bench = context.bench
        self._follower = Follower(
            context.jobs, lambda: bench.revision, bench.history.runs, self._show, context.tell_error
        )

    def on_mount(self) -> None:
        self.run_worker(self._follower.follow())

    def on_screen_resume(self) -> None:
        self._follower.hurry()

    @property
    def _chosen(self) -> Run | None:
        place = self._menu.highlighted
        return None if place is None else self._runs[place]

    def _show(self, runs: list[Run]) -> None:
        self._menu.display = self._pager.display = bool(runs)
        if not runs:
            self._titles.show([say("This store has not been repaired yet.", MUTED)])
        elif runs[::-1] != self._runs:
            self._runs = runs[::-1]
            titles = "".join(title.ljust(width) for title, width in _COLUMNS)
            self._titles.show([say(f"  {titles}BY", f"bold {MUTED}")])
            self._menu.show(map(self._line, self._runs), self._menu.highlighted or 0)
            self._menu.focus()
            held = byte_size(sum(run.quarantine_bytes for run in runs))
            self.box.border_subtitle = say(f"{count(len(runs), 'repair')}, {held} in quarantine")

    def _line(self, run: Run) -> Content:
        cells = (
            (str(run.id), ""),
            (local_time(run.started_at, self.context.zone, "%Y-%m-%d %H:%M"), ""),
            (run.state, _STYLES.get(run.state, MUTED)),
            (repaired_of_all(run), ""),
            (byte_size(run.quarantine_bytes), ""),
        )
        pairs = zip(cells, _COLUMNS, strict=True)
        parts = (cell(text, width, style) for (text, style), (_, width) in pairs)
        return Content.assemble(*parts, say(run.user))

    def on_option_list_option_highlighted(self) -> None:
        if run := self._chosen:
            self._pager.show(self._details(run))
            self.keys.show(("↑↓", "choose"), *self._offers(run), ("tab", "scroll"), ("esc", "back"))

    def _details(self, run: Run) -> Iterator[Paragraph]:
        yield from result_lines(run.results, None, self.app.size.width - 6)
        if run.quarantine_bytes:
            yield Content("")
            yield labelled("quarantine", from_home(run.quarantine), 12)

    def _offers(self, run: Run) -> Iterator[Hint]:
        if not self.context.can_repair or run.state is RunState.RUNNING:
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

    def action_offer(self, key: str) -> None:
        if (run := self._chosen) and key in dict(self._offers(run)):
            self.context.attempt(self._take_offer(key, run))

    async def _take_offer(self, key: str, run: Run) -> None:
        wizard = Wizard(self.context)
        if key == "r":
            await wizard.resume()
        else:
            await (wizard.undo(run) if key == "u" else wizard.purge(run))
        self._follower.hurry()
