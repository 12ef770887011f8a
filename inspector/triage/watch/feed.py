"""Turns what a checker does into a feed of changes for people."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from inspector.model.verdict import Verdict
from inspector.triage.catalog.columns import GONE, OK, UNCHECKED, VERDICTS, Result
from inspector.triage.catalog.selection import Selection
from inspector.triage.catalog.writer import AMONG, Changes, as_json
from inspector.triage.checker import Listener

_KEPT = 200_000


class Happening(StrEnum):
    FOUND = "found"
    """The first check of an entry that was there from the start."""
    ADDED = "added"
    REWRITTEN = "rewritten"
    """Its record or its file was written."""
    REJUDGED = "rejudged"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class Change:
    at: float
    what: Happening
    number: int
    key: str
    before: Verdict | None
    after: Verdict | None
    cause: str | None = None


class Feed(Listener):
    """Entries that are `ok` from the start are no news."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._told = bytearray()
        """By number: the rank last told, plus one."""
        self._keys: dict[int, str] = {}
        self._written: dict[int, Happening] = {}
        self._changes: deque[Change] = deque(maxlen=_KEPT)
        self._lock = threading.Lock()
        self._started = False

    def drain(self) -> list[Change]:
        with self._lock:
            changes = list(self._changes)
            self._changes.clear()
        return changes

    def touched(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._written.setdefault(number, Happening.REWRITTEN)

    def loaded(self, changes: Changes) -> None:
        if self._started:
            self._written.update(dict.fromkeys(changes.added, Happening.ADDED))
            self.touched(changes.rewritten)
            for number, key in changes.removed:
                self._removed(number, key)
        self._started = True

    def recorded(self, results: Sequence[Result]) -> None:
        for number in [result[0] for result in results if result[1] == GONE]:
            if key := self._keys.get(number):
                self._removed(number, key)
        self._tell(f"n {AMONG}", [as_json(result[0] for result in results)])

    def concluded(self) -> None:
        # Windows and confirmations change verdicts without a new result.
        self._tell(f"window NOT NULL OR n {AMONG}", [as_json(self._keys)], only_known=True)

    def _tell(self, condition: str, values: Sequence[object], *, only_known: bool = False) -> None:
        query = f"SELECT n, rank, key, cause FROM entries WHERE {condition}"
        for number, rank, key, cause in self._selection.fetch(query, values):
            before = self._before(number)
            if rank == UNCHECKED or (only_known and before is None):
                continue
            what = None if only_known else self._written.pop(number, None)
            self._told[number] = rank + 1
            if rank == OK:
                self._keys.pop(number, None)
            else:
                self._keys[number] = key
            if what or VERDICTS[rank] is not (before or Verdict.OK):
                what = what or (Happening.REJUDGED if before else Happening.FOUND)
                self._add(Change(time.time(), what, number, key, before, VERDICTS[rank], cause))

    def _before(self, number: int) -> Verdict | None:
        if number >= len(self._told):
            self._told.extend(bytes(number + 4096 - len(self._told)))
        return VERDICTS[self._told[number] - 1] if self._told[number] else None

    def _removed(self, number: int, key: str) -> None:
        self._add(Change(time.time(), Happening.REMOVED, number, key, self._before(number), None))
        self._keys.pop(number, None)
        self._written.pop(number, None)

    def _add(self, change: Change) -> None:
        with self._lock:
            self._changes.append(change)
