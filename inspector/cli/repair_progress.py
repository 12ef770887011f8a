"""Follows a repair or an undo on the command line, and prints what came of it."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from inspector.cli.output import print_table
from inspector.cli.progress_bar import ProgressBar
from inspector.model.run import Outcome, Run
from inspector.model.text import byte_size
from inspector.model.verdict import Verdict
from inspector.workbench.history import Tracker
from inspector.workbench.process import ENDING_SIGNALS, handling, not_ignored


class _TrackerWithBar(Tracker):
    def __init__(self, bar: ProgressBar) -> None:
        super().__init__()
        self._bar = bar

    def started(self, key: str, done: int, total: int) -> None:
        super().started(key, done, total)
        self._draw()

    def fetched(self, size: int) -> None:
        super().fetched(size)
        self._draw()

    def _draw(self) -> None:
        if self._bar.is_due:
            fetched = f"{byte_size(self.bytes)} fetched  " if self.bytes else ""
            text = f"{fetched}{self.done:,} of {self.total:,}  {self.key}"
            self._bar.show(self.done / max(self.total, 1), text)


@contextmanager
def following() -> Iterator[Tracker]:
    """Ctrl-C or a closed terminal stops the work at its next safe point; a second one, at once."""

    def stop(number: int, _: object) -> None:
        if tracker.stopping and number != signal.SIGHUP:
            raise KeyboardInterrupt
        tracker.stopping = True

    with ProgressBar() as bar:
        tracker = _TrackerWithBar(bar)
        with handling(not_ignored(ENDING_SIGNALS), stop):
            yield tracker


def print_results(run: Run, verdicts: Mapping[str, Verdict] | None = None) -> None:
    """With `verdicts`, a column says what each entry was found to be afterwards."""
    rows = []
    for result in run.results:
        row: list[object] = [result.outcome, result.remedy, result.key, result.verdict]
        if verdicts is not None:
            gone = "evicted" if result.outcome is Outcome.DONE else "gone"
            row.append(verdicts.get(result.entry_id, gone))
        rows.append([*row, result.detail])
    now = ["NOW"] if verdicts is not None else []
    why = "WHY" if any(result.detail for result in run.results) else ""
    print_table(["OUTCOME", "REMEDY", "KEY", "WAS", *now, why], rows)
