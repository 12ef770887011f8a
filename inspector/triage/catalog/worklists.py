"""Asks the catalog which entries to check, or to check again."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator

from inspector.triage.catalog.codec import from_column
from inspector.triage.catalog.columns import AMONG, IN_FLIGHT, OK, UNCHECKED, Flag, as_json
from inspector.triage.catalog.database import Database

_OK_FILE = f"base = {OK} AND NOT flags & {Flag.CELL}"


class Worklists:
    def __init__(self, database: Database) -> None:
        self._database = database

    def everything(self) -> array[int]:
        return self._database.numbers_where("1")

    def for_pass(self, *, skip_ok_files: bool) -> array[int]:
        """List the entries for a pass over the store. Those inside windows come first."""
        wanted = f"NOT ({_OK_FILE})" if skip_ok_files else "1"
        return self._database.numbers_where(
            f"{wanted} AND window IS NOT NULL", f"{wanted} AND window IS NULL"
        )

    def cells(self) -> array[int]:
        """List the entries whose bytes lie in a database."""
        return self._database.numbers_where(f"flags & {Flag.CELL}")

    def in_flight(self) -> array[int]:
        return self._database.numbers_where(f"base = {IN_FLIGHT}")

    def unreached(self) -> array[int]:
        """List the entries whose origin did not answer at all."""
        return self._database.numbers_where(f"flags & {Flag.UNREACHED}")

    def origin_was_partly_down(self) -> bool:
        sql = f"SELECT max(flags & {Flag.UNREACHED}), max(flags & {Flag.REACHED}) FROM entries"
        return all(self._database.fetch_one(sql))

    def shallow_suspects(self) -> array[int]:
        """List the suspects in windows whose format was not checked to the end."""
        return self._database.numbers_where(
            f"window NOT NULL AND base = {OK} AND NOT confirmed AND flags & {Flag.SHALLOW}"
        )

    def parts_listing(self, numbers: Iterable[int]) -> list[str]:
        """Name the parts of the store that list these entries."""
        sql = f"SELECT DISTINCT part FROM entries WHERE n {AMONG}"
        return [from_column(part) for (part,) in self._database.fetch(sql, [as_json(numbers)])]

    def stamps(
        self, among: Iterable[int] | None, *, only_ok: bool, with_evidence: bool
    ) -> Iterator[tuple[int, str, str | None, bytes | None]]:
        """Yield the number, path and stamp of these entries' files, or of all that were checked.

        The last value is the packed evidence on a cached copy, if it is asked for. Bytes in a
        database have no stamp of their own, and are left out.
        """
        condition, values = _OK_FILE if only_ok else f"base != {UNCHECKED}", []
        if among is not None:
            condition, values = f"n {AMONG}", [as_json(among)]
        evidence = f"SELECT evidence FROM blobs b WHERE b.n = e.n AND flags & {Flag.COPY}"
        page = f"""SELECT n, path, stamp, ({evidence if with_evidence else "NULL"}) FROM entries e
                   WHERE {condition} AND n > ? AND path NOT NULL AND NOT flags & {Flag.CELL}
                   ORDER BY n LIMIT 20000"""
        number = 0
        while rows := self._database.fetch(page, [*values, number]):
            for number, path, stamp, packed in rows:
                yield number, from_column(path), stamp, packed
