"""Writes listings, results and windows into the catalog."""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from inspector.model.window import Window
from inspector.triage.catalog.codec import to_column
from inspector.triage.catalog.columns import GONE, LISTING, Listing, Result
from inspector.triage.catalog.database import Database
from inspector.triage.workers.batch import Item

AMONG = "IN (SELECT value FROM json_each(?))"


def as_json(values: Iterable[int | str]) -> str:
    return json.dumps(list(values))


def _window_of(written: str) -> str:
    return f"(SELECT min(id) FROM windows WHERE {written} BETWEEN start AND stop)"


_ADD = f"""INSERT OR REPLACE INTO entries (n, id, key, part, recorded, path, size, written, window)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, {_window_of("?8")})"""
_ADD_CHECKED = f"""INSERT OR REPLACE INTO entries (n, base, cause, confirmed, flags, fresh, path,
    size, written, stamp, checked_at, id, key, part, recorded, window)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?13, ?14, ?15, ?16, {_window_of("?9")})"""
_RECORD = f"""UPDATE entries SET base = ?2, cause = ?3, confirmed = ?4, flags = ?5, fresh = ?6,
    path = ?7, size = ?8, written = ?9, stamp = ?10, checked_at = ?11, window = {_window_of("?9")}
    WHERE n = ?1"""


@dataclass
class Changes:
    added: array[int] = field(default_factory=lambda: array("q"))
    rewritten: array[int] = field(default_factory=lambda: array("q"))
    removed: list[tuple[int, str]] = field(default_factory=list)
    """Numbers and keys."""

    def extend(self, other: Changes) -> None:
        self.added += other.added
        self.rewritten += other.rewritten
        self.removed += other.removed


class Catalog:
    """An entry keeps its number for as long as its id is listed."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.revision = 0
        """Grows with every write, so that a view knows when to look again."""
        self._last_number = 0
        self._deferred: dict[int, Listing] = {}
        self._deferred_ids: dict[object, int] = {}

    @property
    def deferred(self) -> int:
        return len(self._deferred)

    def defer(self, listings: Sequence[Listing]) -> range:
        """As `add`, but each is written only with its result, or by `flush`: half the work."""
        numbers, ids = self._new_numbers(len(listings)), self._deferred_ids
        for number, listing in zip(numbers, listings, strict=True):
            if listing[0] in ids:
                del self._deferred[ids[listing[0]]]
            ids[listing[0]], self._deferred[number] = number, listing
        return numbers

    def flush(self) -> None:
        rows = list(self._deferred.items())
        self.forget_deferred()
        if rows:
            self._put(rows)

    def forget_deferred(self) -> None:
        self._deferred.clear()
        self._deferred_ids.clear()

    def is_empty(self) -> bool:
        with self.database.writing() as db:
            return db.execute("SELECT 1 FROM entries LIMIT 1").fetchone() is None

    def add(self, listings: Sequence[Listing]) -> range:
        """List new entries, unchecked. One that repeats an id replaces the earlier one."""
        numbers = self._new_numbers(len(listings))
        self._put(list(zip(numbers, listings, strict=True)))
        return numbers

    def begin_reading(self) -> None:
        """Start a new reading of the store, to be compared with the catalog when it is whole."""
        self.flush()
        with self.database.writing() as db:
            db.execute("DROP TABLE IF EXISTS temp.incoming")
            db.execute(f"CREATE TEMP TABLE incoming ({', '.join(LISTING)}, UNIQUE (id))")

    def stage(self, listings: Sequence[Listing]) -> None:
        with self.database.writing() as db:
            db.executemany("INSERT OR REPLACE INTO incoming VALUES (?,?,?,?,?,?,?,?)", listings)

    def merge_reading(self, parts: Sequence[str] | None) -> Changes:
        """Make the catalog agree with the reading, which covers `parts` or else everything."""
        changes = Changes()
        with self.database.writing() as db:
            absent = "SELECT n, key, part FROM entries WHERE id NOT IN (SELECT id FROM incoming)"
            covered = None if parts is None else set(map(to_column, parts))
            changes.removed = [
                (number, key)
                for number, key, part in db.execute(absent)
                if covered is None or part in covered
            ]
            db.execute(
                """DELETE FROM incoming WHERE entry = (SELECT b.entry FROM entries e
                   JOIN blobs b USING (n) WHERE e.id = incoming.id)"""
            )
        self.remove([number for number, _ in changes.removed])
        page = """SELECT i.rowid, e.n, i.* FROM incoming i LEFT JOIN entries e USING (id)
                  WHERE i.rowid > ? ORDER BY i.rowid LIMIT 2000"""
        after = 0
        while True:
            with self.database.writing() as db:
                rows = db.execute(page, [after]).fetchall()
                if not rows:
                    db.execute("DELETE FROM incoming")
                    return changes
            after = rows[-1][0]
            numbers = [row[1] or self._new_numbers(1)[0] for row in rows]
            for number, row in zip(numbers, rows, strict=True):
                (changes.rewritten if row[1] else changes.added).append(number)
            self._put([(n, row[2:]) for n, row in zip(numbers, rows, strict=True)])

    def record(self, results: Sequence[Result]) -> None:
        new, listed, blobs = [], [], []
        for result in results:
            if listing := self._deferred.pop(result[0], None):
                del self._deferred_ids[listing[0]]
                new.append(result + listing[:4])
                blobs.append((result[0], listing[7], result[11]))
            else:
                listed.append(result)
        with self.database.writing() as db:
            db.executemany(_ADD_CHECKED, new)
            db.executemany("INSERT INTO blobs VALUES (?, ?, ?)", blobs)
            db.executemany(_RECORD, [result[:11] for result in listed])
            db.executemany(
                "UPDATE blobs SET evidence = ? WHERE n = ?", [(r[11], r[0]) for r in listed]
            )
            self.remove([result[0] for result in results if result[1] == GONE])
        self.revision += 1

    def remove(self, numbers: Sequence[int]) -> None:
        if numbers:
            with self.database.writing() as db:
                for table in ("entries", "blobs"):
                    db.execute(f"DELETE FROM {table} WHERE n {AMONG}", [as_json(numbers)])
            self.revision += 1

    def confirm(self, numbers: Sequence[int]) -> None:
        if numbers:
            with self.database.writing() as db:
                db.execute(f"UPDATE entries SET confirmed = 1 WHERE n {AMONG}", [as_json(numbers)])
            self.revision += 1

    def set_windows(self, windows: Sequence[Window]) -> bool:
        """Whether they differ from those before."""
        rows = [(window.id, window.start, window.end) for window in windows]
        with self.database.writing() as db:
            if db.execute("SELECT * FROM windows").fetchall() == rows:
                return False
            db.execute("DELETE FROM windows")
            db.executemany("INSERT INTO windows VALUES (?, ?, ?)", rows)
            window = _window_of("written")
            db.execute(f"UPDATE entries SET window = {window} WHERE window IS NOT {window}")
        self.revision += 1
        return True

    def items(self, numbers: Iterable[int]) -> list[Item]:
        deferred, wanted = self._deferred, list(numbers)
        items = [(number, deferred[number][7]) for number in wanted if number in deferred]
        if len(items) == len(wanted):
            return items
        with self.database.writing() as db:
            query = f"SELECT n, entry FROM blobs WHERE n {AMONG}"
            return items + db.execute(query, [as_json(wanted)]).fetchall()

    def _new_numbers(self, count: int) -> range:
        if not self._last_number:
            with self.database.writing() as db:
                self._last_number = db.execute("SELECT max(n) FROM blobs").fetchone()[0] or 0
        self._last_number += count
        return range(self._last_number - count + 1, self._last_number + 1)

    def _put(self, rows: Sequence[tuple[int, Listing]]) -> None:
        with self.database.writing() as db:
            db.executemany(_ADD, [(number, *listing[:7]) for number, listing in rows])
            db.executemany(
                "INSERT OR REPLACE INTO blobs VALUES (?, ?, NULL)",
                [(number, listing[7]) for number, listing in rows],
            )
        self.revision += 1
