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
from inspector.repair.target import Observer

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Follower(Observer):
    def __init__(self, bar: ProgressBar) -> None:
        self.stopping = False
        self._bar, self._fraction, self._text, self._fetched = bar, 0.0, "", 0

    def started(self, key: str, done: int, total: int) -> None:
        self._fraction, self._text = done / total, f"{done:,} of {total:,}  {key}"
        self._bar.show(self._fraction, self._text)

    def fetched(self, size: int) -> None:
        self._fetched += size
        if self._bar.wanted:
            self._bar.show(self._fraction, f"{byte_size(self._fetched)} fetched  {self._text}")

    def should_stop(self) -> bool:
        return self.stopping


@contextmanager
def following() -> Iterator[Observer]:
    """Ctrl-C or a closed terminal stops the work at its next safe point; a second one, at once."""
    with ProgressBar() as bar:
        follower = _Follower(bar)

        def stop(number: int, _: object) -> None:
            if follower.stopping and number != signal.SIGHUP:
                raise KeyboardInterrupt
            follower.stopping = True

        # Under nohup the user has asked that the work go on.
        heeded = [number for number in _ENDING if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, stop) for number in heeded}
        try:
            yield follower
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def print_results(run: Run, verdicts: Mapping[str, Verdict] | None = None) -> None:
    """With `verdicts`, also what each entry was found to be afterwards."""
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
