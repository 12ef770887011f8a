"""Times hits against misses on a sample of a cache's entries."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from inspector.content.hashing import OWN_ALGORITHM, feed, hash_chunks, read_chunks
from inspector.origins.base import OriginError
from inspector.triage.catalog.rows import Row
from inspector.triage.evidence.cached_copy import open_cached
from inspector.triage.evidence.origin_object import find_object
from inspector.triage.job import Job


@dataclass
class Costs:
    """The lists hold the seconds for each sampled entry, and the bytes that each miss fetched."""

    hits: list[float] = field(default_factory=list)
    misses: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    failure: str = ""
    """This says why a miss could not be timed, if one could not."""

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
            costs.failure = found.reason if found else costs.failure
            continue
        origin, address = found
        algorithm = row.fresh.algorithm if row.fresh else OWN_ALGORITHM
        started = time.perf_counter()
        try:
            with origin.open(address) as transfer:
                size = hash_chunks(transfer.chunks, [algorithm]).size
        except OriginError as error:
            costs.failure = error.message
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
