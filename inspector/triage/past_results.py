"""Keeps what earlier checks found: confirmations, changes of verdict, and stale entries."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from inspector.model.errors import NewerFormatError
from inspector.model.verdict import SHOWN_WRONG, Verdict
from inspector.system.state import make_private_folder
from inspector.triage.catalog.columns import Column, from_column, to_column
from inspector.triage.catalog.worklists import LastCheck

FORMAT = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS confirmations (id PRIMARY KEY, recorded TEXT, at REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sightings (id, at REAL, verdict TEXT, cause TEXT);
CREATE INDEX IF NOT EXISTS sightings_by_id ON sightings (id);
CREATE TABLE IF NOT EXISTS stale (id, side TEXT, record TEXT, PRIMARY KEY (id, side)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""


@dataclass(frozen=True)
class VerdictChange:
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

    def confirm(self, confirmations: Sequence[tuple[Column, str, float]]) -> None:
        """Note each id with the hash that an origin confirmed, and the time."""
        self._write("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?)", confirmations)

    def confirmations(self) -> Iterator[dict[Column, str]]:
        """Yield pages of ids, each with the hash that was confirmed."""
        with suppress(OSError, sqlite3.Error), self._open() as db:
            cursor = db.execute("SELECT id, recorded FROM confirmations")
            while page := cursor.fetchmany(5000):
                yield dict(page)

    def open_faults(self) -> Mapping[str, str]:
        """Give the verdict of each entry that was last seen with a fault, by id."""
        latest = self._fetch("SELECT id, verdict, max(rowid) FROM sightings GROUP BY id")
        return {from_column(entry): verdict for entry, verdict, _ in latest if verdict != "ok"}

    def causes_seen(self) -> Mapping[str, str]:
        """Give the last cause of each entry that was ever shown wrong, by id."""
        wrong = ", ".join(f"'{verdict}'" for verdict in SHOWN_WRONG)
        query = f"""SELECT id, cause FROM sightings WHERE cause NOT NULL AND verdict IN ({wrong})
                    ORDER BY rowid"""
        return {from_column(entry): cause for entry, cause in self._fetch(query)}

    def note_verdicts(self, checks: Sequence[LastCheck]) -> None:
        """Note changes of verdict. A fault revokes the entry's confirmation."""
        rows = [(to_column(one.id), one.at, one.verdict.value, one.cause) for one in checks]
        self._write("INSERT INTO sightings VALUES (?, ?, ?, ?)", rows)
        faulty = [(to_column(one.id),) for one in checks if one.verdict is not Verdict.OK]
        self._write("DELETE FROM confirmations WHERE id = ?", faulty)

    def verdicts_of(self, entry_id: str) -> list[VerdictChange]:
        query = "SELECT at, verdict, cause FROM sightings WHERE id = ? ORDER BY rowid"
        rows = self._fetch(query, [to_column(entry_id)])
        return [VerdictChange(at, Verdict(verdict), cause) for at, verdict, cause in rows]

    def note_stale(self, changes: Iterable[tuple[str, str, str]]) -> None:
        """Note each id, the side that was seen to change, and its record as it was then."""
        rows = [(to_column(entry), side, record) for entry, side, record in changes]
        self._write("INSERT OR REPLACE INTO stale VALUES (?, ?, ?)", rows)

    def stale(self) -> set[tuple[str, str, str]]:
        rows = self._fetch("SELECT id, side, record FROM stale")
        return {(from_column(entry), side, record) for entry, side, record in rows}

    def _fetch(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            with self._open() as db:
                return db.execute(query, values).fetchall()
        except (OSError, sqlite3.Error):
            return []

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if not rows:
            return
        with suppress(OSError, sqlite3.Error):
            make_private_folder(os.path.dirname(self.path))
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
            with self._open() as db:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA}")
                db.executemany(statement, rows)
                db.commit()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        os.stat(self.path)  # connecting would create it
        with closing(sqlite3.connect(os.fsencode(self.path), timeout=10)) as db:
            yield db
