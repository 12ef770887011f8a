"""Turns what a check found of an entry into values for the catalog."""

from __future__ import annotations

from msgspec import Struct

from inspector.model.entry import Entry, Trait
from inspector.model.evidence import Evidence, FailureKind, Reading, write_time
from inspector.model.judge import judge
from inspector.model.verdict import Verdict
from inspector.triage.catalog.codec import Column, pack, to_column
from inspector.triage.catalog.columns import (
    GONE,
    HASH_DIGITS,
    OK,
    RANK,
    VERDICTS,
    Flag,
    size_column,
)


class Result(Struct, array_like=True, gc=False):
    """The writer's SQL relies on the order of these fields."""

    number: int
    base: int
    """This is the rank of the verdict, before windows are taken into account."""
    cause: str | None
    confirmed: int
    flags: int
    fresh: str | None
    """The hash that was found is kept only where it differs from the record."""
    path: Column | None
    """This is the file to watch: the cached one, else the object in a folder origin."""
    size: int | None
    written: float | None
    stamp: str
    checked_at: float
    evidence: bytes

    @property
    def verdict(self) -> Verdict | None:
        """It is None if the entry no longer exists."""
        return None if self.base == GONE else VERDICTS[self.base]

    @property
    def is_temporary(self) -> bool:
        return bool(self.flags & Flag.TEMPORARY)

    @property
    def is_confirmed_by_origin(self) -> bool:
        return bool(self.flags & Flag.CONFIRMED_BY_ORIGIN)


def result_of(number: int, entry: Entry, evidence: Evidence) -> Result:
    """Judge the entry by this evidence."""
    finding, fresh = judge(entry, evidence), evidence.fresh_of(entry)
    absent = evidence.cached_obstacle and evidence.cached_obstacle.kind is FailureKind.ABSENT
    gone = absent and entry.traits & (Trait.FOUND_BY_FILE | Trait.TEMPORARY)
    flags = (
        (Flag.TEMPORARY if entry.traits & Trait.TEMPORARY else 0)
        | (Flag.INTERRUPTED if finding.interrupted else 0)
        | (Flag.SHALLOW if evidence.cached and not evidence.thorough else 0)
        | (Flag.COPY if entry.path else 0)
        | (Flag.CELL if entry.cell else 0)
        | (Flag.UNREACHED if evidence.obstacle_of(FailureKind.UNREACHABLE) else 0)
    )
    if evidence.origin:
        flags |= Flag.REACHED
        flags |= Flag.CONFIRMED_BY_ORIGIN if finding.confirmed and evidence.cached else 0
        flags |= Flag.UNPROVEN if finding.objection else 0
    differs = fresh and fresh.digests and not fresh.has(evidence.record_of(entry))
    origin = evidence.origin or evidence.origin_obstacle
    path = entry.path or (origin.address if origin and origin.address.startswith("/") else None)
    written, _ = write_time(entry, evidence)
    return Result(
        number,
        GONE if gone else RANK[finding.verdict],
        finding.cause and finding.cause.value,
        int(finding.confirmed),
        flags,
        fresh.digests[0].hex[:HASH_DIGITS] if fresh and differs else None,
        to_column(path) if path else None,
        size_column(fresh.size if fresh else entry.size),
        written,
        fresh.stamp if fresh else "",
        evidence.at,
        pack(evidence),
    )


def ok_result(
    number: int, path: str, written: float, file: Reading, evidence: Evidence, *, confirmed: bool
) -> Result:
    """Give what `result_of` would for a cached `file` that is known to be `ok`, with no origin."""
    return Result(
        number,
        OK,
        None,
        int(confirmed),
        Flag.COPY if evidence.thorough else Flag.COPY | Flag.SHALLOW,
        None,
        to_column(path),
        file.size,
        written,
        file.stamp,
        evidence.at,
        pack(evidence),
    )
