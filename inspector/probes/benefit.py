"""Times hits against misses on a sample of a cache's entries."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from inspector.content.hashing import OWN_ALGORITHM, feed, hash_chunks, read_chunks
from inspector.origins.base import OriginError
from inspector.triage.catalog.rows import Row
from inspector.triage.evidence.cached_copy import open_cached
from inspector.triage.evidence.origin_object import find_object
from inspector.triage.job import Job


@dataclass
class Costs:
    """Seconds for each sampled entry, and the bytes that each miss downloaded."""

    hits: list[float] = field(default_factory=list)
    misses: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    trouble: str = ""
    """Why a miss could not be timed, if one could not."""

    @property
    def hit(self) -> float | None:
        return statistics.fmean(self.hits) if self.hits else None

    @property
    def miss(self) -> float | None:
        return statistics.fmean(self.misses) if self.misses else None


def measure(rows: Iterable[Row], job: Job, lookup: float) -> Costs:
    """A hit is `lookup` seconds and a read of the cached bytes; a miss, a download and its hash.

    With an origin, only entries that have both count, so that like is compared with like.
    """
    costs, unpaired = Costs(), []
    for row in rows:
        try:
            hit = lookup + _read_cached(row)
        except OSError:
            continue
        unpaired.append(hit)
        found = find_object(row.entry, job)
        if not isinstance(found, tuple):
            costs.trouble = found.reason if found else costs.trouble
            continue
        started = time.perf_counter()
        try:
            with found[0].open(found[1]) as transfer:
                size = _hash(row, transfer.chunks)
        except OriginError as error:
            costs.trouble = error.message
            continue
        costs.hits.append(hit)
        costs.misses.append(lookup + time.perf_counter() - started)
        costs.sizes.append(size)
    costs.hits = costs.hits or unpaired
    return costs


def _read_cached(row: Row) -> float:
    started = time.perf_counter()
    if row.entry.path:
        with open_cached(row.entry) as held:
            feed(read_chunks(held.stream), ())
    return time.perf_counter() - started


def _hash(row: Row, chunks: Iterator[bytes]) -> int:
    return hash_chunks(chunks, [row.fresh.algorithm if row.fresh else OWN_ALGORITHM]).size
