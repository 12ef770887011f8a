"""Defines the tables of the index, and reads them through any connection."""

from __future__ import annotations

import sqlite3
from typing import NamedTuple

from inspector.cache.records import LoggedTransfer, Record, Stats
from inspector.model.errors import NewerFormatError, StoreError

FORMAT = 1
APPLICATION_ID = 0x56434348  # "VCCH"

TABLES = (
    """CREATE TABLE cache (
        holds TEXT NOT NULL, salt TEXT NOT NULL,
        hits INTEGER NOT NULL DEFAULT 0, misses INTEGER NOT NULL DEFAULT 0,
        damaged INTEGER NOT NULL DEFAULT 0, bytes_saved INTEGER NOT NULL DEFAULT 0,
        seconds_saved REAL NOT NULL DEFAULT 0)""",
    """CREATE TABLE entries (
        object_id TEXT NOT NULL, pin TEXT NOT NULL, blake3 TEXT NOT NULL, size INTEGER NOT NULL,
        proof TEXT NOT NULL, expected_hash TEXT, expected_size INTEGER,
        source TEXT, version TEXT, etag TEXT, modified_at REAL,
        started_at REAL NOT NULL, finished_at REAL NOT NULL,
        host TEXT NOT NULL, pid INTEGER NOT NULL, writer TEXT NOT NULL, seal TEXT NOT NULL,
        PRIMARY KEY (object_id, pin))""",
    "CREATE INDEX entries_by_blake3 ON entries (blake3)",
    """CREATE TABLE transfers (
        id INTEGER PRIMARY KEY AUTOINCREMENT, object_id TEXT NOT NULL,
        started_at REAL NOT NULL, ended_at REAL, outcome TEXT, received INTEGER, blake3 TEXT,
        host TEXT NOT NULL, pid INTEGER NOT NULL, process TEXT)""",
    "CREATE INDEX transfers_by_outcome ON transfers (outcome)",
)

RECORD_COLUMNS = ", ".join(Record._fields)
_TRANSFER_COLUMNS = ", ".join(LoggedTransfer._fields)


class Traits(NamedTuple):
    """What is fixed when a cache is made."""

    checksums_only: bool
    salt: str


def traits_of(database: sqlite3.Connection, path: str) -> Traits | None:
    """Return None if the index has no tables yet."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if not (application or version or tables):
        return None
    if application == APPLICATION_ID and version > FORMAT:
        raise NewerFormatError(path, version, FORMAT)
    ours = (application, version) == (APPLICATION_ID, FORMAT)
    row = ours and database.execute("SELECT holds, salt FROM cache").fetchone()
    if not row:
        raise StoreError(
            f"{path} is not the index of a verified cache. Nothing was changed.",
            hint="Name a new or empty folder.",
        )
    holds, salt = row
    return Traits(holds == "checksums", str(salt))


def transfers(database: sqlite3.Connection, condition: str) -> list[LoggedTransfer]:
    rows = database.execute(
        f"SELECT {_TRANSFER_COLUMNS} FROM transfers WHERE {condition} ORDER BY id"
    )
    return list(map(LoggedTransfer._make, rows))


def stats(database: sqlite3.Connection) -> Stats:
    counters = ", ".join(Stats._fields[1:])
    query = f"SELECT (SELECT count(*) FROM entries), {counters} FROM cache"
    return Stats._make(database.execute(query).fetchone())


def unusable(path: str, error: Exception) -> StoreError:
    hint = "The index is damaged. Move the cache's folder away, and it will be made anew."
    if isinstance(error, OSError | sqlite3.OperationalError):
        hint = "Check its permissions and free space, then try again."
    return StoreError(f"Cannot use {path}: {getattr(error, 'strerror', None) or error}.", hint=hint)
