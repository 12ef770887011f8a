"""Keeps what earlier checks found: confirmations, changes of verdict, and stale entries."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from inspector.model.case import Case
from inspector.model.entry import Entry
from inspector.model.errors import NewerFormatError
from inspector.model.evidence import Side
from inspector.model.verdict import SHOWN_WRONG, Verdict
from inspector.system.state import make_private_folder
from inspector.triage.catalog.columns import (
    Column,
    Result,
    from_column,
    result_of,
    to_column,
    unpack_entry,
    unpack_evidence,
)
from inspector.triage.catalog.writer import Catalog

FORMAT = 1
_RECORD_DIFFERS = {Verdict.STALE, Verdict.POISONED, Verdict.MISMATCH}
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS confirmations (id PRIMARY KEY, recorded TEXT, at REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sightings (id, at REAL, verdict TEXT, cause TEXT);
CREATE INDEX IF NOT EXISTS sightings_by_id ON sightings (id);
CREATE TABLE IF NOT EXISTS stale (id, side TEXT, record TEXT, PRIMARY KEY (id, side)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
"""


class PastResults:
    """If it cannot be read or written, a check goes on without it: entries are only less sure."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, "ledger.db")
        for (version,) in self._fetch("PRAGMA user_version"):
            if version > FORMAT:
                raise NewerFormatError(self.path, version, FORMAT)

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

    def verdicts_of(self, entry_id: str) -> list[tuple[float, str, str | None]]:
        """List the time, verdict and cause of each check that changed the entry's verdict."""
        query = "SELECT at, verdict, cause FROM sightings WHERE id = ? ORDER BY rowid"
        return self._fetch(query, [to_column(entry_id)])

    def save_verdicts(self, catalog: Catalog, since: float) -> None:
        """Save the faults that are new since then, and the end of those that have healed."""
        last_seen, news = self.open_faults(), []
        checks = catalog.last_checks(since, catalog.with_ids(last_seen))
        for entry_id, at, verdict, cause, reached_origin in checks:
            before = last_seen.get(from_column(entry_id), Verdict.OK)
            # A good copy says nothing of an origin that was not asked.
            unasked = before == Verdict.ORIGIN_CORRUPT and not reached_origin
            if verdict != before and not (verdict is Verdict.OK and unasked):
                news.append((entry_id, at, verdict.value, cause))
        self._write("INSERT INTO sightings VALUES (?, ?, ?, ?)", news)
        faulty = [(entry_id,) for entry_id, _, verdict, _ in news if verdict != Verdict.OK]
        self._write("DELETE FROM confirmations WHERE id = ?", faulty)

    def save_confirmations(self, catalog: Catalog, since: float) -> None:
        for page in catalog.confirmations_since(since):
            self._write("INSERT OR REPLACE INTO confirmations VALUES (?, ?, ?)", page)

    def confirmations(self) -> Iterator[dict[Column, str]]:
        """Yield pages of ids, each with the hash that an origin confirmed."""
        with suppress(OSError, sqlite3.Error), self._open() as db:
            cursor = db.execute("SELECT id, recorded FROM confirmations")
            while page := cursor.fetchmany(5000):
                yield dict(page)

    def keep_stale(self, catalog: Catalog, faults: Sequence[Result]) -> list[Result]:
        """Save the changes that these faults show, and judge the others again by those saved.

        Often only the index's mtime shows that an object changed later, and saving the index hides
        that. So an entry that was once seen stale stays so, until its record changes.
        """
        differing = {fault.number: fault for fault in faults if fault.verdict in _RECORD_DIFFERS}
        known = set(self._fetch("SELECT id, side, record FROM stale") if differing else ())
        seen, amended = set(), {}
        for number, packed in catalog.packed_entries(differing):
            entry = unpack_entry(packed)
            if not entry.recorded:
                continue
            entry_id, record = to_column(entry.id), _record_of(entry)
            case = Case(entry, evidence := unpack_evidence(differing[number].evidence))
            if change := case.change:
                reading, _ = change
                seen.add((entry_id, case.side_of(reading).value, record))
            elif sides := tuple(side for side in Side if (entry_id, side, record) in known):
                amended[number] = result_of(number, entry, replace(evidence, seen_changed=sides))
        self._write("INSERT OR REPLACE INTO stale VALUES (?, ?, ?)", list(seen - known))
        return [amended.get(fault.number, fault) for fault in faults]

    def _fetch(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with suppress(OSError, sqlite3.Error), self._open() as db:
            return db.execute(query, values).fetchall()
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


def _record_of(entry: Entry) -> str:
    """An owner writes these fields when it records an object, and not when it only saves."""
    digest = entry.recorded and entry.recorded.hex
    return json.dumps([digest, entry.written_at, entry.object_mtime, entry.etag, entry.version])
