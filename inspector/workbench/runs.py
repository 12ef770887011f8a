"""What the front ends show of a repair or an undo, while it runs and afterwards."""

from __future__ import annotations

from inspector.model.run import Outcome, Run
from inspector.repair.history import find_run
from inspector.repair.target import Observer

__all__ = ["Observer", "Tracker", "find_run", "left_by_undo", "repaired_of_all"]


class Tracker(Observer):
    """Remembers how far the work has got. Setting `stopping` ends it at its next safe point."""

    def __init__(self) -> None:
        self.key, self.done, self.total, self.bytes = "", 0, 0, 0
        self.stopping = False

    def started(self, key: str, done: int, total: int) -> None:
        self.key, self.done, self.total = key, done, total

    def fetched(self, size: int) -> None:
        self.bytes += size

    def should_stop(self) -> bool:
        return self.stopping


def repaired_of_all(run: Run) -> str:
    """How many entries the run repaired, as "3 of 4". A later undo does not change that."""
    return f"{run.count(Outcome.DONE, Outcome.UNDONE, Outcome.LEFT):,} of {len(run.results):,}"


def left_by_undo(run: Run) -> int:
    """How many repaired entries the run's undo did not restore."""
    return run.count(Outcome.LEFT, Outcome.DONE)
