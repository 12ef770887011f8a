"""Entries and their results as rows of the catalog."""

from __future__ import annotations

from typing import Any, Final, NamedTuple

from inspector.model.entry import Entry, Trait
from inspector.model.evidence import Evidence, FailureKind, write_time
from inspector.model.judge import judge
from inspector.model.text import as_utf8
from inspector.model.verdict import FAULTS, Verdict
from inspector.triage.catalog.codec import pack, to_column

VERDICTS = tuple(Verdict)
RANK = {verdict: rank for rank, verdict in enumerate(VERDICTS)}
OK, UNCHECKED, IN_FLIGHT = RANK[Verdict.OK], RANK[Verdict.UNCHECKED], RANK[Verdict.IN_FLIGHT]
LAST_FAULT = max(RANK[verdict] for verdict in FAULTS)
GONE = -1
"""In place of a rank: the entry no longer exists."""

HASH_DIGITS = 16
"""How much of a hash the catalog can search by."""
_LARGEST = (1 << 63) - 1


class Flag:
    TEMPORARY: Final = 1
    INTERRUPTED: Final = 2
    SHALLOW: Final = 4
    """It holds bytes whose format was not checked to the end."""
    WITNESSED: Final = 8
    """An origin confirmed it, so the confirmation is worth keeping."""
    COPY: Final = 16
    """The store holds its bytes."""
    CELL: Final = 32
    UNREACHED: Final = 64
    """Its origin as a whole did not answer."""
    REACHED: Final = 128
    UNPROVEN: Final = 256
    """The origin's object is not proven to be the right replacement."""


LISTING = ("id", "key", "part", "recorded", "path", "size", "written", "entry")
Listing = tuple[Any, ...]
"""What the store says of an entry, in the order of `LISTING`."""


class Result(NamedTuple):
    """What a check found. Hot paths make it a plain tuple, and read it by position."""

    number: int
    base: int
    cause: str | None
    confirmed: int
    flags: int
    fresh: str | None
    """Only where it differs from the record."""
    path: str | bytes | None
    """The file to watch: the cached one, else the object in a folder origin."""
    size: int | None
    written: float | None
    stamp: str
    checked_at: float
    evidence: bytes | None


def listing_of(entry: Entry) -> Listing:
    recorded, path, size = entry.recorded, entry.path, entry.size
    identity, key, part = entry.id, entry.key, entry.part
    return (
        identity if identity.isascii() else to_column(identity),
        key if key.isascii() else as_utf8(key),
        part and to_column(part),
        recorded.hex[:HASH_DIGITS] if recorded else None,
        to_column(path) if path else None,
        size if size is None or -_LARGEST < size < _LARGEST else None,
        entry.written_at if entry.written_at is not None else entry.object_mtime,
        pack(entry),
    )


def result_of(number: int, entry: Entry, evidence: Evidence) -> Result:
    finding, fresh = judge(entry, evidence), evidence.fresh_of(entry)
    absent = evidence.cached_obstacle and evidence.cached_obstacle.kind is FailureKind.ABSENT
    gone = absent and entry.traits & (Trait.FOUND_BY_FILE | Trait.TEMPORARY)
    flags = (
        Flag.TEMPORARY * bool(entry.traits & Trait.TEMPORARY)
        | Flag.INTERRUPTED * finding.interrupted
        | Flag.SHALLOW * bool(evidence.cached and not evidence.thorough)
        | Flag.WITNESSED * bool(finding.confirmed and evidence.cached and evidence.origin)
        | Flag.COPY * bool(entry.path)
        | Flag.CELL * bool(entry.cell)
        | Flag.UNREACHED * bool(evidence.kind(FailureKind.UNREACHABLE))
        | Flag.REACHED * bool(evidence.origin)
        | Flag.UNPROVEN * bool(finding.objection and evidence.origin)
    )
    differs = fresh and fresh.digests and not fresh.has(evidence.record_of(entry))
    there = evidence.origin or evidence.origin_obstacle
    path = entry.path or (there.address if there and there.address.startswith("/") else None)
    size = fresh.size if fresh else entry.size
    return Result(
        number,
        GONE if gone else RANK[finding.verdict],
        finding.cause and finding.cause.value,
        int(finding.confirmed),
        flags,
        fresh.digests[0].hex[:HASH_DIGITS] if fresh and differs else None,
        to_column(path) if path else None,
        size if size is None or -_LARGEST < size < _LARGEST else None,
        write_time(entry, evidence)[0],
        fresh.stamp if fresh else "",
        evidence.at,
        pack(evidence),
    )
