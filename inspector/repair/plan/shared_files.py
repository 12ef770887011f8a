"""Fits together the actions of entries that share one file, or one index."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from msgspec import structs

from inspector.model.plan import Action, Skip
from inspector.model.step import SQLITE, FileStep, PutFile, QuarantineFile, RecordStep, Step
from inspector.model.verdict import SHOWN_WRONG, Verdict
from inspector.repair.execute.actions import CHUNK_ACTIONS
from inspector.stores.base import Store
from inspector.triage.catalog.rows import Row

Chosen = tuple[Row, Action]


def sparing(
    store: Store, chosen: Sequence[Chosen], others: Sequence[Row], skipped: list[Skip]
) -> Iterator[Chosen]:
    """Leave a file alone that is right for another entry, or that is refetched for another."""
    healthy: dict[str | None, list[Row]] = defaultdict(list)
    refetched: dict[str | None, list[tuple[Row, PutFile]]] = defaultdict(list)
    for row in filter(_is_sound, others):
        healthy[row.entry.path].append(row)
    for row, action in chosen:
        if put := _own_put(row, action):
            refetched[put.path].append((row, put))

    @cache
    def kept_with(path: str) -> set[Step]:
        """The file, and what else its keepers need, such as their links to it."""
        keepers = [*healthy.get(path, ()), *(row for row, _ in refetched.get(path, ()))]
        steps = (step for row in keepers for step in store.steps_to_evict(row.entry))
        return {QuarantineFile(path), *(s for s in steps if isinstance(s, QuarantineFile))}

    def why_kept(path: str, put: PutFile | None) -> str:
        if path in healthy:
            return f"Its file is also that of {healthy[path][0].key}, and right for that entry."
        if path in refetched:
            first, first_put = refetched[path][0]
            if not (put and _may_be_same(put, first_put)):
                return f"Its file is also that of {first.key}, and is refetched for that entry."
        return ""

    for row, action in chosen:
        path = row.entry.path
        if not path or row.entry.cell or not (reason := why_kept(path, _own_put(row, action))):
            yield row, action
            continue
        kept = kept_with(path) if QuarantineFile(path) in action.steps else set()
        steps = tuple(s for s in action.steps if not (isinstance(s, QuarantineFile) and s in kept))
        if steps and not any(isinstance(step, PutFile) for step in steps):
            yield row, structs.replace(action, steps=steps, quarantine_bytes=0, only_copy=False)
        else:
            skipped.append(Skip(row.entry.id, row.key, row.verdict, reason))


def counted_once(chosen: Sequence[Chosen]) -> Iterator[Action]:
    """A shared file is fetched and moved for the first of its entries."""
    moved: set[tuple[type, str]] = set()
    for row, action in chosen:
        own = {
            (type(step), step.path)
            for step in action.steps
            if isinstance(step, FileStep) and step.path == row.entry.path
        }
        if own & moved:
            action = structs.replace(action, quarantine_bytes=0, shares_file=True)
        yield action
        moved |= own


def index_bytes(actions: Sequence[Action]) -> int:
    """What the quarantine keeps of records: a text index whole for each rewrite, or single rows."""
    rewrites, size = set(), 0
    for number, action in enumerate(actions):
        for at, step in enumerate(action.steps):
            if not isinstance(step, RecordStep):
                continue
            if step.book.format == SQLITE:
                size += len(step.locator) + len(step.old)
            else:
                rewrites.add((step.book.path, number // CHUNK_ACTIONS, at))
    for path, *_ in rewrites:
        with suppress(OSError):
            size += os.path.getsize(path)
    return size


def _is_sound(row: Row) -> bool:
    """A file that has its record's hash may be the last good copy of what the origin spoiled."""
    if row.unwindowed is Verdict.OK:
        return True
    cached = row.evidence and row.evidence.cached
    if not cached or row.unwindowed in SHOWN_WRONG:
        return False
    return cached.has(row.recorded) or cached.has(row.expected)


def _own_put(row: Row, action: Action) -> PutFile | None:
    puts = (step for step in action.steps if isinstance(step, PutFile))
    return next((step for step in puts if step.path == row.entry.path), None)


def _may_be_same(one: PutFile, other: PutFile) -> bool:
    comparable = one.digest.algorithm == other.digest.algorithm
    return one.size == other.size and (one.digest == other.digest or not comparable)
