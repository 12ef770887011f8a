"""Connects a writer to the index, and makes the cache if it is not there yet."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from operator import methodcaller

from inspector.cache import layout, schema
from inspector.cache.errors import MismatchError
from inspector.cache.records import Record
from inspector.model.errors import StoreError, UsageError
from inspector.system.durable import sync_new_folder
from inspector.system.sqlite.connect import retry

_BUSY_SECONDS = 60.0
_NO_CONTENT = {"lost+found", ".DS_Store", ".gitignore", ".gitkeep", ".keep"}


@contextmanager
def opened(root: str, checksums_only: bool | None) -> Iterator[Index]:
    """Connect, and make the cache if it is not there. Many processes may do so at once.

    A connection lasts for one call, so that threads and forked children never share one, and a
    cache that is deleted under a running agent is simply made again.
    """
    path = layout.index_path(root)
    try:
        if not os.path.isfile(path):
            _claim_folder(root)
    except OSError as error:
        raise schema.unusable(root, error) from None
    try:
        with closing(sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None)) as database:
            database.text_factory = methodcaller("decode", "utf-8", "surrogateescape")
            database.execute("PRAGMA fullfsync = ON")
            yield Index(root, database, checksums_only)
    except sqlite3.Error as error:
        raise schema.unusable(path, error) from error


def _claim_folder(root: str) -> None:
    if os.path.lexists(root) and not os.path.isdir(root):
        raise StoreError(f"{root} is not a folder.", hint="Name a new or empty folder.")
    os.makedirs(root, exist_ok=True)
    # The index is made first, so look for it last: another process may be making the cache.
    others = set(os.listdir(root)) - _NO_CONTENT
    if others and not os.path.isfile(layout.index_path(root)):
        raise StoreError(
            f"{root} holds other files, and is not a verified cache. Nothing was changed.",
            hint="Name a new or empty folder.",
        )
    sync_new_folder(root)  # SQLite syncs the names inside it.


def _is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


class Index:
    def __init__(
        self, root: str, database: sqlite3.Connection, checksums_only: bool | None
    ) -> None:
        self.root, self.database = root, database
        self._read_traits = partial(schema.traits_of, database, layout.index_path(root))
        self.checksums_only, self.salt = self._read_traits() or self._create(bool(checksums_only))
        if checksums_only not in (None, self.checksums_only):
            holds = "only checksums" if self.checksums_only else "bytes, not only checksums"
            raise UsageError(
                f"The cache at {root} holds {holds}.",
                hint="Use it the way it was made, or name another folder.",
            )

    def _create(self, checksums_only: bool) -> schema.Traits:
        # SQLite does not wait for this one lock by itself.
        switch_to_wal = partial(self.database.execute, "PRAGMA journal_mode = WAL")
        retry(switch_to_wal, _is_busy, _BUSY_SECONDS, pause=0.005)
        with self.writing() as database:
            if traits := self._read_traits():
                return traits
            traits = schema.Traits(checksums_only, os.urandom(16).hex())
            for statement in schema.TABLES:
                database.execute(statement)
            database.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {schema.FORMAT}")
            database.execute(
                "INSERT INTO cache (holds, salt) VALUES (?, ?)",
                ("checksums" if checksums_only else "bytes", traits.salt),
            )
        return traits

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Run one transaction. Its lock also guards the names under `objects`."""
        self.database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.database.execute("BEGIN IMMEDIATE")
        with self.database:
            yield self.database

    def find(self, object_id: str, condition: str, *values: str) -> Record | None:
        """The newest of the object's entries that meet `condition`."""
        row = self.database.execute(
            f"SELECT {schema.RECORD_COLUMNS} FROM entries WHERE object_id = ? AND ({condition})"
            " ORDER BY finished_at DESC LIMIT 1",
            (object_id, *values),
        ).fetchone()
        return Record._make(row) if row else None

    def insert(self, record: Record) -> None:
        marks = ", ".join("?" * len(record))
        self.database.execute(
            f"INSERT OR REPLACE INTO entries ({schema.RECORD_COLUMNS}) VALUES ({marks})", record
        )
        if (found := self.find(record.object_id, "pin = ?", record.pin)) != record:
            raise MismatchError(record.object_id, "record", record, found)

    def remove_if_unused(self, blake3: str) -> None:
        """Call this only inside `writing`, so that no writer can take up the file meanwhile."""
        used = self.database.execute("SELECT 1 FROM entries WHERE blake3 = ?", (blake3,)).fetchone()
        if not used and blake3.isalnum():
            with suppress(OSError):
                os.unlink(layout.object_path(self.root, blake3))

    def count(self, **amounts: float) -> None:
        """Add to the counters if that can be done: a full disk is no reason to refuse a hit."""
        changes = ", ".join(f"{name} = {name} + :{name}" for name in amounts)
        with suppress(sqlite3.OperationalError), self.writing(durable=False) as database:
            database.execute(f"UPDATE cache SET {changes}", amounts)
