"""Says whether a cache is worth keeping, from what can be measured."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from inspector.model.entry import Trait
from inspector.model.query import Query
from inspector.model.text import byte_size, count
from inspector.model.verdict import SHOWN_WRONG, Verdict
from inspector.probes.benefit import Costs, measure
from inspector.stores.base import Usage
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output

_CLEARLY = 1.5
"""A miss must cost so many hits before the difference is more than noise."""


@dataclass(frozen=True)
class Benefit:
    costs: Costs
    usage: Usage | None
    checked: int
    bad: int
    unconfirmed: int
    has_origin: bool

    @property
    def hit_rate(self) -> float | None:
        lookups = self.usage.hits + self.usage.misses if self.usage else 0
        return self.usage.hits / lookups if self.usage and lookups else None

    @property
    def worth_keeping(self) -> bool | None:
        if self.usage and self.usage.hits:
            return self.usage.seconds_saved > 0
        hit, miss = self.costs.hit, self.costs.miss
        return None if hit is None or miss is None else miss > hit * _CLEARLY

    @property
    def answer(self) -> str:
        if self.worth_keeping is None:
            return "Whether it is worth keeping cannot be told from this."
        if not self.worth_keeping:
            return "It is not worth keeping for speed: a hit saves next to nothing."
        answer = "It is worth keeping" if self.hit_rate else "It is worth keeping if it gets hits"
        return f"{answer}, once it is repaired." if self.bad else f"{answer}."

    def measured(self) -> Iterator[tuple[str, str]]:
        costs, usage = self.costs, self.usage
        if costs.hit is not None:
            yield "a hit", f"{_time(costs.hit)}, the mean of {count(len(costs.hits), 'entry')}"
        if costs.hit is not None and costs.miss is not None:
            yield "a miss", f"{_time(costs.miss)}, or {costs.miss / costs.hit:,.1f} hits"
            size = byte_size(sum(costs.sizes) / len(costs.sizes))
            yield "each hit saves", f"{_time(costs.miss - costs.hit)} and {size}"
        if usage and self.hit_rate is not None:
            counted = f"{count(usage.hits, 'hit')}, {count(usage.misses, 'miss', 'misses')}"
            yield "hit rate", f"{self.hit_rate:.0%} ({counted})"
            yield "saved so far", f"{_time(usage.seconds_saved)} and {byte_size(usage.bytes_saved)}"
        if self.checked:
            yield (
                "found bad",
                f"{self.bad:,} of {self.checked:,} checked ({self.bad / self.checked:.1%})",
            )

    def unmeasured(self) -> Iterator[str]:
        if self.costs.hit is None:
            yield "The cost of a hit: no entry could be read."
        else:
            yield "The owner's own work on a hit, and a cold disk: these reads were warm."
        if self.costs.miss is None:
            why = "name an --origin, or say --online."
            why = (self.costs.failure or "no entry has an origin.") if self.has_origin else why
            yield f"The cost of a miss: {why}"
        if self.hit_rate is None:
            why = "it has not been used yet" if self.usage else "this store does not count its hits"
            yield f"The hit rate, and so the time and bytes saved so far: {why}."
        if self.unconfirmed:
            yield f"Whether {count(self.unconfirmed, 'entry')} that nothing confirms may be bad."

    def record(self) -> json_output.Record:
        usage = asdict(self.usage) if self.usage else {}
        return {
            "worth_keeping": self.worth_keeping,
            "answer": self.answer,
            "sample": len(self.costs.hits),
            "hit_seconds": self.costs.hit,
            "miss_seconds": self.costs.miss,
            "hit_rate": self.hit_rate,
            **{name: usage.get(name) for name in Usage.__dataclass_fields__},
            "checked": self.checked,
            "bad": self.bad,
            "not_measured": list(map(json_output.text, self.unmeasured())),
        }


def weigh(bench: Workbench, sample: int) -> Benefit:
    """From a remote origin only the sample is downloaded, so only the sample is checked."""
    started = time.perf_counter()
    total = sum(1 for _ in bench.store.entries())
    lookup = (time.perf_counter() - started) / max(total, 1)
    if bench.is_remote:
        bench.load()
    else:
        bench.check()
    numbers = bench.select(Query())
    chosen = random.sample(numbers, min(sample, len(numbers)))
    if bench.is_remote:
        bench.recheck(chosen)
    rows = [
        row
        for row in bench.rows(chosen)
        if not (row.entry.traits & Trait.TEMPORARY or row.entry.flaw)
    ]
    summary = bench.summary()
    unknown = summary.counts[Verdict.UNCHECKED] + summary.unverifiable
    return Benefit(
        measure(rows, bench.checker.setup.job, lookup),
        bench.store.usage(),
        summary.total - unknown,
        sum(summary.counts[verdict] for verdict in {*SHOWN_WRONG, Verdict.MISMATCH, Verdict.STALE}),
        summary.unconfirmed + summary.unverifiable,
        bench.has_origin,
    )


def _time(seconds: float) -> str:
    if abs(seconds) < 1:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.1f} s" if abs(seconds) < 600 else f"{seconds / 60:,.0f} min"
