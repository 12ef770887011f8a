"""Defines the lines of a journal. They are a stored format, which later releases must read."""

from __future__ import annotations

from msgspec import Struct

from inspector.model.plan import Remedy
from inspector.model.run import Outcome, RunState
from inspector.model.step import Book, Edit, OwnerLock
from inspector.model.verdict import Verdict

FORMAT = 1

Fingerprint = str | None
"""What a name holds, as `file_trees.fingerprint` gives it, or None for nothing."""


class Part(Struct, frozen=True, array_like=True):
    """The share that one step of one action has in a change."""

    action: int
    step: int
    edit: Edit | None = None


class Move(Struct, frozen=True, omit_defaults=True, tag="move", tag_field="change"):
    """`path` and the quarantine's `slot` trade what they hold.

    A removal has no `after`, a creation has no `before`, and a replacement has both.
    """

    number: int
    path: str
    slot: str
    before: Fingerprint
    after: Fingerprint
    parts: tuple[Part, ...]
    stamp: str = ""
    """The stamp of `path` before the move."""
    undoes: int | None = None
    book: Book | None = None
    """This is set when the move rewrites records."""
    scaffold: bool = False
    """The move only makes, or removes again, a missing parent folder."""
    locks: tuple[str, ...] = ()
    """Locks that we hold inside the folder at `path`, relative to it. They are no part of it."""


class Transaction(Struct, frozen=True, omit_defaults=True, tag="rows", tag_field="change"):
    """Changes rows of `table` in the database at `path`. `slot` holds the rows as they were."""

    number: int
    path: str
    slot: str
    table: str
    parts: tuple[Part, ...]
    undoes: int | None = None


Change = Move | Transaction


class ActionSummary(Struct, frozen=True, array_like=True):
    """An action, as far as history and undo need it."""

    entry_id: str
    key: str
    verdict: Verdict
    remedy: Remedy
    locks: tuple[OwnerLock, ...]


class Header(Struct, frozen=True):
    """The first line. Its paths are real: no link leads to them."""

    format: int
    run: int
    started_at: float
    user: str
    store: str
    folders: tuple[str, ...]
    index: str | None
    origins: tuple[str, ...]
    databases: tuple[str, ...]
    quarantine: str


class _Line(Struct, frozen=True, omit_defaults=True, tag_field="line", tag=str.lower):
    pass


class Planned(_Line, frozen=True):
    actions: tuple[ActionSummary, ...]


class Began(_Line, frozen=True):
    """A resume or an undo starts."""

    at: float
    undoing: bool


class Announced(_Line, frozen=True):
    """Changes that are about to be made. None of them depends on another."""

    changes: tuple[Change, ...]
    listed_before: float | None = None


class Settled(_Line, frozen=True):
    """Which of the changes last announced were made."""

    made: tuple[int, ...] = ()
    void: tuple[tuple[int, int], ...] = ()
    """A change and an action whose part in it was found not to be in force."""
    index_stamp: str = ""


class Shared(_Line, frozen=True):
    """Steps that found their file already moved by another action: a move, and the new part."""

    parts: tuple[tuple[int, Part], ...]


class Decided(_Line, frozen=True):
    outcomes: tuple[tuple[int, Outcome, str], ...]


class Ended(_Line, frozen=True):
    at: float
    state: RunState
    quarantine_bytes: int


Line = Planned | Began | Announced | Settled | Shared | Decided | Ended
