"""What earlier checks found and should not forget: confirmations, and each entry's faults."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from inspector.model.errors import NewerFormatError
from inspector.model.verdict import SHOWN_WRONG, Verdict
from inspector.system.state import make_private_folder
from inspector.triage.catalog.codec import from_column, to_column

FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS confirmations (id PRIMARY KEY, recorded TEXT, at REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sightings (id, at REAL, verdict TEXT, cause TEXT);
CREATE INDEX IF NOT EXISTS sightings_by_id ON sightings (id);
CREATE TABLE IF NOT EXISTS stale (id, side TEXT, record TEXT, PRIMARY KEY (id, side)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""

Id = str | bytes
"""An entry's id, as the catalog holds it."""


@dataclass(frozen=True)
class Sighting:
    at: float
    verdict: Verdict
    cause: str | None


class PastResults:
    """If it cannot be read or written, a check goes on without it: entries are only less sure."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, "ledger.db")
        for (version,) in self._fetch("PRAGMA user_version"):
            if version > FORMAT:
                raise NewerFormatError(self.path, version, FORMAT)

    def confirm(self, confirmations: Sequence[tuple[Id, str, float]]) -> None:
        self._write("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?)", confirmations)

    def confirmations(self) -> Iterator[list[tuple[Id, str]]]:
        """Pages of ids, each with the hash that was confirmed."""
        try:
            with self._open() as db:
                cursor = db.execute("SELECT id, recorded FROM confirmations")
                yield from iter(lambda: cursor.fetchmany(5000), [])
        except (OSError, sqlite3.Error):
            return

    def open_faults(self) -> Mapping[str, str]:
        """The entries last seen with a fault, and its verdict."""
        latest = self._fetch("SELECT id, verdict, max(rowid) FROM sightings GROUP BY id")
        return {
            from_column(entry): verdict for entry, verdict, _ in latest if verdict != Verdict.OK
        }

    def causes_seen(self) -> Mapping[str, str]:
        """For each entry that was ever shown wrong, the last cause."""
        wrong = ", ".join(f"'{verdict}'" for verdict in SHOWN_WRONG)
        query = f"SELECT id, cause FROM sightings WHERE cause NOT NULL AND verdict IN ({wrong})"
        return {
            from_column(entry): cause for entry, cause in self._fetch(f"{query} ORDER BY rowid")
        }

    def sight(self, sightings: Sequence[tuple[Id, float, str, str | None]]) -> None:
        """Note changes of verdict. A fault revokes the entry's confirmation."""
        self._write("INSERT INTO sightings VALUES (?, ?, ?, ?)", sightings)
        faulty = [(entry,) for entry, _, verdict, _ in sightings if verdict != Verdict.OK]
        self._write("DELETE FROM confirmations WHERE id = ?", faulty)

    def note_stale(self, changes: Sequence[tuple[Id, str, str]]) -> None:
        """Note each entry, the side that was seen to change, and its record as it was then."""
        self._write("INSERT OR REPLACE INTO stale VALUES (?, ?, ?)", changes)

    def stale(self) -> set[tuple[Id, str, str]]:
        return set(self._fetch("SELECT id, side, record FROM stale"))

    def sightings(self, entry_id: str) -> list[Sighting]:
        query = "SELECT at, verdict, cause FROM sightings WHERE id = ? ORDER BY rowid"
        rows = self._fetch(query, [to_column(entry_id)])
        return [Sighting(at, Verdict(verdict), cause) for at, verdict, cause in rows]

    def _fetch(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            with self._open() as db:
                return db.execute(query, values).fetchall()
        except (OSError, sqlite3.Error):
            return []

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        try:
            make_private_folder(os.path.dirname(self.path))
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
            with self._open() as db:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}")
                db.executemany(statement, rows)
                db.commit()
        except (OSError, sqlite3.Error):
            return

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        os.stat(self.path)  # connecting would create it
        with closing(sqlite3.connect(os.fsencode(self.path), timeout=10)) as db:
            yield db
