"""Defines what became of a repair, as its journal tells it."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from inspector.model.plan import Remedy
from inspector.model.verdict import Verdict


class Outcome(StrEnum):
    PENDING = "pending"
    """The repair was stopped or killed before it reached the entry."""
    DONE = "done"
    SKIPPED = "skipped"
    """The entry changed since the plan, so it was left alone."""
    FAILED = "failed"
    UNDONE = "undone"
    LEFT = "left"
    """Undo left it as it is, since its owner wrote it after the repair."""


class ActionResult(Struct, frozen=True):
    entry_id: str
    key: str
    verdict: Verdict
    """The entry had this verdict before the repair."""
    remedy: Remedy
    outcome: Outcome
    detail: str = ""
    """This sentence says why, unless the outcome is `DONE` or `UNDONE`."""


class RunState(StrEnum):
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    """The repair or its undo was killed, so it must be resumed or undone."""
    FINISHED = "finished"
    STOPPED = "stopped"
    """It was cancelled at a safe point."""
    UNDONE = "undone"
    PARTLY_UNDONE = "partly-undone"
    NOT_UNDONE = "not-undone"
    """Its undo had to leave every entry. The journal says `undone` for all three."""
    PURGED = "purged"
    """Its quarantine was emptied, so it can no longer be undone."""


class Run(Struct, frozen=True):
    id: int
    """The runs of each store are numbered from 1."""
    started_at: float
    user: str
    state: RunState
    results: tuple[ActionResult, ...]
    quarantine: str
    """This folder holds what it removed."""
    quarantine_bytes: int
    ended_at: float | None = None
    listed_before: float | None = None
    """The owner had last written the index at this time, when this run or its undo rewrote it."""
    index_stamp: str = ""
    """The index had this stamp when this run or its undo last left it."""

    def count(self, *outcomes: Outcome) -> int:
        return sum(1 for result in self.results if result.outcome in outcomes)

    @property
    def undo_ended(self) -> bool:
        return self.state in (RunState.UNDONE, RunState.PARTLY_UNDONE, RunState.NOT_UNDONE)
