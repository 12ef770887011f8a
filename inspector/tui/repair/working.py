"""Shows a repair or an undo under way, entry by entry."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from textual.content import Content

from inspector.model.run import ActionResult
from inspector.model.text import byte_size
from inspector.tui.dialogs import Dialog
from inspector.tui.jobs import FAILURES, Jobs
from inspector.tui.repair.result import result_line
from inspector.tui.text import DOUBT, MUTED, bar, cell, say
from inspector.tui.widgets.prose import BLANK, Prose
from inspector.workbench.history import Observer, Tracker
from inspector.workbench.repairs import Aftermath

_RECENT = 6


class _Tracker(Tracker):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.recent: deque[ActionResult] = deque(maxlen=_RECENT)
        self._jobs = jobs

    def finished(self, result: ActionResult) -> None:
        self.recent.append(result)
        self.done = min(self.done + 1, self.total)

    def should_stop(self) -> bool:
        return self.stopping or self._jobs.stopping


class Working(Dialog[Aftermath | Exception]):
    def __init__(self, jobs: Jobs, title: str, work: Callable[[Observer], Aftermath]) -> None:
        super().__init__(title, ("esc", "stop at the next safe point"))
        self._jobs, self._work, self._tracker = jobs, work, _Tracker(jobs)
        self._text = Prose(id="progress")
        self.body = [self._text]

    def on_mount(self) -> None:
        self.set_interval(0.1, self._redraw)
        self.run_worker(self._run())

    async def _run(self) -> None:
        try:
            self.answer(await self._jobs.run(lambda: self._work(self._tracker), writes=True))
        except FAILURES as error:
            self.answer(error)

    def _redraw(self) -> None:
        tracker, width = self._tracker, self._text.size.width
        fetched = f", {byte_size(tracker.bytes)} fetched" if tracker.bytes else ""
        counts = f" {tracker.done:,} of {tracker.total:,}{fetched}"
        gauge = bar(tracker.done / max(tracker.total, 1), max(width - len(counts), 4))
        if tracker.stopping:
            doing = say("Stopping at the next safe point.", DOUBT)
        elif tracker.done < tracker.total:
            doing = cell(f"Now: {tracker.key}", width)
        else:
            doing = say("Checking the result." if tracker.total else "Getting ready.", MUTED)
        recent = (result_line(result, None, width) for result in tracker.recent.copy())
        self._text.show([Content.assemble(gauge, counts), doing, BLANK, *recent])

    def action_leave(self) -> None:
        self._tracker.stopping = True
