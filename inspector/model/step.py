"""The closed set of things that a repair can do to a store."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from inspector.model.digest import Digest

SQLITE = "sqlite"
"""The format of a book whose records are rows, changed inside SQLite's own transactions."""


class Book(Struct, frozen=True):
    """A file of records, described well enough to be edited when its store no longer opens."""

    kind: str
    """The kind of store whose `edit_text` understands it."""
    path: str
    format: str
    layout: str = ""
    """For `SQLITE`, the table. Otherwise the store's own notes on where the records lie."""


class QuarantineFile(Struct, frozen=True, tag="quarantine-file", tag_field="step"):
    """Move a file, a link or a whole folder to quarantine."""

    path: str


class PutFile(Struct, frozen=True, tag="put-file", tag_field="step"):
    """Fetch `source`, check it, and put it at `path`. What was there goes to quarantine."""

    path: str
    source: str
    digest: Digest
    size: int


class DropRecord(Struct, frozen=True, tag="drop-record", tag_field="step"):
    """Remove the record at `locator`, if it still is `old`."""

    book: Book
    locator: str
    old: str


class PutRecord(Struct, frozen=True, tag="put-record", tag_field="step"):
    """Make the record at `locator` `new`, if it still is `old`."""

    book: Book
    locator: str
    old: str
    new: str


class PutBlob(Struct, frozen=True, tag="put-blob", tag_field="step"):
    """Fetch `source`, check it, and put it in `column` of the row, if the row still is `old`."""

    book: Book
    locator: str
    old: str
    column: str
    source: str
    digest: Digest
    size: int


FileStep = QuarantineFile | PutFile
RecordStep = DropRecord | PutRecord
Step = FileStep | RecordStep | PutBlob


class OwnerLock(Struct, frozen=True):
    """A lock of the owner's own, which a repair or an undo holds while it makes an action."""

    path: str
    owner: str
    """For people: "DVC"."""
    style: str = "flock"
    """`flock` on a file, if it exists. `folder`: a folder at `path` that holds one empty file,
    named by `holder` with `{pid}` filled in; one left by a dead process of ours is no obstacle."""
    holder: str = ""


class Edit(Struct, frozen=True):
    """A compare-and-swap on one record, where None is "no record". Reversed, it is its own undo."""

    locator: str
    old: str | None
    new: str | None

    @classmethod
    def of(cls, step: RecordStep) -> Edit:
        return cls(step.locator, step.old, step.new if isinstance(step, PutRecord) else None)

    def reversed(self) -> Edit:
        return Edit(self.locator, self.new, self.old)


class EditOutcome(StrEnum):
    APPLIED = "applied"
    ALREADY = "already"
    """The record was `new` before the edit."""
    CONFLICT = "conflict"
    """The record is neither `old` nor `new`: its owner wrote it since. It was left alone."""
