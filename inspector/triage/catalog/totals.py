"""Counts and sums over the whole catalog. Any thread may ask for them."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec import Struct

from inspector.model.query import Query
from inspector.model.verdict import Cause, Verdict
from inspector.triage.catalog.columns import LAST_FAULT, OK, QUIET, UNCHECKED, VERDICTS, Flag
from inspector.triage.catalog.conditions import condition_of
from inspector.triage.catalog.database import Database


class Group(Struct, frozen=True):
    """A group counts the entries that are alike in all that a summary tells apart."""

    entries: int
    verdict: Verdict
    unwindowed: Verdict
    confirmed: bool = False
    check_times: tuple[float | None, ...] = ()
    """These are the times of the oldest and the newest check."""
    cause: Cause | None = None
    window: int | None = None
    temporary: bool = False
    unproven: bool = False


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    writes: tuple[int, ...]
    """So many entries were written in each of the equal slices from `start` to `end`."""
    worst: tuple[Verdict, ...]
    """This is the worst verdict in each slice, and `ok` in an empty one."""


class Totals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self, query: Query) -> int:
        return self._count(*condition_of(query))

    def uncompared(self) -> int:
        """Count the entries that are `ok` though no origin was read for them."""
        return self._count(f"rank = {OK} AND NOT flags & {Flag.REACHED}", [])

    def faults_and_swaps(self) -> tuple[int, int]:
        faults, swaps = self._database.fetch_one(
            f"SELECT count(*), total(cause = ?) FROM entries WHERE base <= {LAST_FAULT}",
            [Cause.SWAPPED.value],
        )
        return faults, int(swaps)

    def size_of_all(self, entries: int) -> int | None:
        """Sum the sizes, if there are just so many entries and each has a size."""
        every, sized, size = self._database.fetch_one(
            "SELECT count(*), count(size), total(size) FROM entries"
        )
        return int(size) if sized == every == entries else None

    def groups(self) -> list[Group]:
        """Put every entry in one group. The worst verdict comes first."""
        # One pass counts the quiet rows, which are most; only the rest need grouping.
        ok, confirmed, unchecked, *check_times = self._database.fetch_one(
            f"""SELECT total(base = {OK}), total(confirmed), total(base = {UNCHECKED}),
                       min(checked_at), max(checked_at) FROM entries WHERE {QUIET}"""
        )
        rows = self._database.fetch(
            f"""SELECT rank, base, cause, window, confirmed,
                       flags & {Flag.TEMPORARY | Flag.UNPROVEN},
                       count(*), min(checked_at), max(checked_at)
                FROM entries WHERE NOT {QUIET} GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1"""
        )
        groups = [
            Group(
                entries,
                VERDICTS[rank],
                VERDICTS[base],
                bool(is_confirmed),
                tuple(times),
                Cause(cause) if cause else None,
                window,
                temporary=bool(flags & Flag.TEMPORARY),
                unproven=bool(flags & Flag.UNPROVEN),
            )
            for rank, base, cause, window, is_confirmed, flags, entries, *times in rows
        ]
        groups += [
            Group(int(unchecked), Verdict.UNCHECKED, Verdict.UNCHECKED),
            Group(int(confirmed), Verdict.OK, Verdict.OK, True, tuple(check_times)),
            Group(int(ok - confirmed), Verdict.OK, Verdict.OK, False, tuple(check_times)),
        ]
        groups.sort(key=lambda group: VERDICTS.index(group.verdict))
        return [group for group in groups if group.entries]

    def extent(self) -> tuple[float, float] | None:
        first, last = self._database.fetch_one("SELECT min(written), max(written) FROM entries")
        return None if first is None else (first, last)

    def last_write(self, start: float, end: float) -> float | None:
        (last,) = self._database.fetch_one(
            "SELECT max(written) FROM entries WHERE written BETWEEN ? AND ?", [start, end]
        )
        return None if last is None else float(last)

    def timeline(self, start: float, end: float, slices: int) -> Timeline:
        writes, worst = [0] * slices, [Verdict.OK] * slices
        for place, entries, rank in self._database.fetch(
            """SELECT min(CAST((written - ?1) * ?3 AS INT), ?4), count(*), min(rank) FROM entries
               WHERE written BETWEEN ?1 AND ?2 GROUP BY 1""",
            [start, end, slices / max(end - start, 1e-6), slices - 1],
        ):
            writes[place], worst[place] = entries, VERDICTS[rank]
        return Timeline(start, end, tuple(writes), tuple(worst))

    def _count(self, condition: str, values: list[object]) -> int:
        sql = f"SELECT count(*) FROM entries WHERE {condition}"
        (entries,) = self._database.fetch_one(sql, values)
        return int(entries)
