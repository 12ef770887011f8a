"""What a repair would do, fixed before anything is done."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from inspector.model.step import OwnerLock, PutBlob, PutFile, Step
from inspector.model.verdict import Verdict


class Remedy(StrEnum):
    EVICT = "evict"
    RECOMPUTE = "recompute"
    REFETCH = "refetch"


class Guard(Struct, frozen=True):
    """A file as the check saw it. If it has changed since, the action is skipped."""

    path: str
    stamp: str
    """As `system.files.stamp_at` gives it: empty for a file that was not there."""


class Action(Struct, frozen=True):
    """The repair of one entry: all of its steps are made, in order, or none stays made."""

    entry_id: str
    key: str
    verdict: Verdict
    remedy: Remedy
    steps: tuple[Step, ...]
    guards: tuple[Guard, ...] = ()
    locks: tuple[OwnerLock, ...] = ()
    quarantine_bytes: int = 0
    only_copy: bool = False
    """It moves bytes that nothing is known to be able to bring back."""
    shares_file: bool = False
    """An earlier action fetches or moves the same file, and its bytes are counted there."""
    unproven: bool = False
    """It installs or records bytes on a person's word, against an objection or with no proof."""

    @property
    def download_bytes(self) -> int:
        if self.shares_file:
            return 0
        return sum(step.size for step in self.steps if isinstance(step, PutFile | PutBlob))


class Skip(Struct, frozen=True):
    entry_id: str
    key: str
    verdict: Verdict
    reason: str
    """A sentence on why it is left, and on what would include it."""


class Plan(Struct, frozen=True):
    kind: str
    store: str
    """The absolute path by which the store was opened."""
    created_at: float
    actions: tuple[Action, ...]
    skipped: tuple[Skip, ...] = ()
    warnings: tuple[str, ...] = ()
    """Sentences to read before applying: hard links, other entries affected, a running owner."""
    commands: tuple[str, ...] = ()
    """The owner's own commands that bring evicted entries back. They are never run for you."""
    origin: str | None = None
    online: bool = False
    any_source: bool = False
    """With `origin` and `online`, how the entries were checked, and so are checked afterwards."""
    index_bytes: int = 0
    """What the quarantine keeps of the records as they were: copies of an index, or its rows."""

    @property
    def download_bytes(self) -> int:
        return sum(action.download_bytes for action in self.actions)

    @property
    def quarantine_bytes(self) -> int:
        return self.index_bytes + sum(action.quarantine_bytes for action in self.actions)
