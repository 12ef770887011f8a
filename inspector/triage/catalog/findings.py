"""Asks the catalog what checks have found, for the conclusions and for the feed of changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from inspector.model.verdict import Cause, Verdict
from inspector.triage.catalog.codec import Column, from_column
from inspector.triage.catalog.columns import (
    AMONG,
    HASH_DIGITS,
    LAST_FAULT,
    OK,
    VERDICTS,
    Flag,
    as_json,
)
from inspector.triage.catalog.database import Database

_ABSURD_TIME = 1e11
_PAGE = 50_000


class LastCheck(Struct, frozen=True):
    id: str
    at: float
    verdict: Verdict
    cause: str | None
    reached_origin: bool


class Findings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def unrecorded_hashes(self, numbers: Iterable[int]) -> dict[int, str]:
        """Give the start of the hash of those entries' bytes that differ from their record."""
        sql = f"""SELECT n, fresh FROM entries WHERE n {AMONG} AND size > 0
                  AND length(fresh) = {HASH_DIGITS} AND recorded IS NOT NULL"""
        return dict(self._database.fetch(sql, [as_json(numbers)]))

    def recorded_with(self, hashes: Iterable[str]) -> Mapping[str, list[int]]:
        """Find, for each start of a hash, the entries whose records have it."""
        sql = f"SELECT n, recorded FROM entries WHERE recorded {AMONG}"
        owners = defaultdict(list)
        for number, recorded in self._database.fetch(sql, [as_json(set(hashes))]):
            owners[recorded].append(number)
        return owners

    def interrupted_writes(self) -> Iterator[tuple[float, Cause | None, str]]:
        """Yield the time, cause and key of each entry whose write was cut off, oldest first."""
        for written, cause, key in self._database.fetch(
            f"""SELECT written, cause, key FROM entries
                WHERE flags & {Flag.INTERRUPTED} AND written < {_ABSURD_TIME} ORDER BY written"""
        ):
            yield written, Cause(cause) if cause else None, key

    def faults_since(self, since: float) -> list[LastCheck]:
        return self._last_checks(f"base <= {LAST_FAULT} AND checked_at >= ?", since)

    def ok_among(self, numbers: Iterable[int]) -> list[LastCheck]:
        return self._last_checks(f"base = {OK} AND n {AMONG}", as_json(numbers))

    def confirmations_since(self, since: float) -> Iterator[list[tuple[Column, str, float]]]:
        """Yield pages of the id, hash and time of the entries that an origin confirmed."""
        numbers = self._database.numbers_where(
            f"flags & {Flag.CONFIRMED_BY_ORIGIN} AND base = {OK} AND checked_at >= ?",
            values=[since],
        )
        sql = f"SELECT id, recorded, checked_at FROM entries WHERE recorded NOT NULL AND n {AMONG}"
        for start in range(0, len(numbers), _PAGE):
            yield self._database.fetch(sql, [as_json(numbers[start : start + _PAGE])])

    def unconfirmed_with(self, hashes: Mapping[Column, str]) -> list[int]:
        """Find the entries that are `ok`, unconfirmed, and have the hash given for their id."""
        found = self._database.fetch(
            f"""SELECT n, id, recorded FROM entries WHERE base = {OK} AND NOT confirmed
                AND id IN ({",".join("?" * len(hashes))})""",
            list(hashes),
        )
        return [number for number, entry_id, recorded in found if hashes[entry_id] == recorded]

    def verdicts(
        self, numbers: Iterable[int], *, and_windows: bool = False
    ) -> Iterator[tuple[int, Verdict, str, str | None]]:
        """Yield the number, verdict, key and cause of these entries, and of those in windows."""
        condition = f"window NOT NULL OR n {AMONG}" if and_windows else f"n {AMONG}"
        sql = f"SELECT n, rank, key, cause FROM entries WHERE {condition}"
        for number, rank, key, cause in self._database.fetch(sql, [as_json(numbers)]):
            yield number, VERDICTS[rank], key, cause

    def _last_checks(self, condition: str, value: object) -> list[LastCheck]:
        sql = f"SELECT id, checked_at, base, cause, flags FROM entries WHERE {condition}"
        return [
            LastCheck(from_column(entry_id), at, VERDICTS[base], cause, bool(flags & Flag.REACHED))
            for entry_id, at, base, cause, flags in self._database.fetch(sql, [value])
        ]
