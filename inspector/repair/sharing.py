"""Fits together the actions of entries that share one file, or one index."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import structs

from inspector.model.plan import Action, Skip
from inspector.model.step import SQLITE, DropRecord, PutFile, PutRecord, QuarantineFile
from inspector.model.verdict import Verdict
from inspector.repair.forward import CHUNK_ACTIONS
from inspector.triage.rows import Row

Chosen = tuple[Row, Action]


def sparing(
    chosen: Sequence[Chosen], others: Sequence[Row], skipped: list[Skip]
) -> Iterator[Chosen]:
    """Leave a file alone that a healthy entry shares, or that is refetched for another."""
    healthy = {row.entry.path: row.key for row in others if _is_in_order(row)}
    refetched: dict[str | None, tuple[Row, PutFile]] = {}
    for row, action in chosen:
        if put := _own_put(row, action):
            refetched.setdefault(put.path, (row, put))
    for row, action in chosen:
        path, put = row.entry.path, _own_put(row, action)
        first = refetched.get(path)
        if row.entry.cell:
            reason = ""
        elif path in healthy:
            reason = f"Its file is also that of {healthy[path]}, which is in order."
        elif first and not (put and _may_be_same(put, first[1])):
            reason = f"Its file is also that of {first[0].key}, and is refetched for that entry."
        else:
            reason = ""
        steps = tuple(step for step in action.steps if step != QuarantineFile(path or ""))
        if not reason:
            yield row, action
        elif steps and not any(isinstance(step, PutFile) for step in steps):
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
            if isinstance(step, PutFile | QuarantineFile) and step.path == row.entry.path
        }
        yield (
            structs.replace(action, quarantine_bytes=0, shares_file=True) if own & moved else action
        )
        moved |= own


def index_bytes(actions: Sequence[Action]) -> int:
    """What the quarantine keeps of records: a text index whole for each rewrite, or single rows."""
    rewrites, size = set(), 0
    for number, action in enumerate(actions):
        for at, step in enumerate(action.steps):
            if not isinstance(step, DropRecord | PutRecord):
                continue
            if step.book.format == SQLITE:
                size += len(step.locator) + len(step.old)
            else:
                rewrites.add((step.book.path, number // CHUNK_ACTIONS, at))
    for path, *_ in rewrites:
        with suppress(OSError):
            size += os.path.getsize(path)
    return size


def _is_in_order(row: Row) -> bool:
    """A file that has its record's hash may be the only copy of an object that the origin lost."""
    if row.unwindowed is Verdict.UNVERIFIABLE and row.evidence and row.evidence.cached:
        return row.evidence.cached.has(row.recorded)
    return row.unwindowed is Verdict.OK


def _own_put(row: Row, action: Action) -> PutFile | None:
    puts = (step for step in action.steps if isinstance(step, PutFile))
    return next((step for step in puts if step.path == row.entry.path), None)


def _may_be_same(one: PutFile, other: PutFile) -> bool:
    comparable = one.digest.algorithm == other.digest.algorithm
    return one.size == other.size and (one.digest == other.digest or not comparable)
