"""Turns what a store says of an entry into values for the catalog."""

from __future__ import annotations

from msgspec import Struct

from inspector.model.entry import Entry
from inspector.model.text import as_utf8
from inspector.triage.catalog.codec import Column, pack, to_column
from inspector.triage.catalog.columns import HASH_DIGITS, size_column


class Listing(Struct, gc=False):
    """The writer's SQL relies on the order of these fields."""

    id: Column
    key: str
    part: Column
    recorded: str | None
    path: Column | None
    size: int | None
    written: float | None
    entry: bytes


def listing_of(entry: Entry) -> Listing:
    # This runs for every entry, so it spares the calls where the text is ASCII.
    return Listing(
        entry.id if entry.id.isascii() else to_column(entry.id),
        entry.key if entry.key.isascii() else as_utf8(entry.key),
        entry.part and to_column(entry.part),
        entry.recorded.hex[:HASH_DIGITS] if entry.recorded else None,
        to_column(entry.path) if entry.path else None,
        size_column(entry.size),
        entry.written_at if entry.written_at is not None else entry.object_mtime,
        pack(entry),
    )
