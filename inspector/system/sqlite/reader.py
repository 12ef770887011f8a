"""Reads a SQLite database whose owners come and go, and never trusts a read that they tore."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from inspector.system.files import stamp_at
from inspector.system.sqlite.connect import read_only

_Found = TypeVar("_Found")

_PATIENCE_SECONDS = 10.0
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PASSING = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
)


def is_damage(error: BaseException) -> bool:
    """Whether SQLite blames the file's content, rather than its owner or the system."""
    return _code(error) in _DAMAGE or str(error) == "unsupported file format"


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


class DatabaseReader:
    """A database that has no WAL yet is read as it lies, so a new owner can write under us."""

    def __init__(self, path: str) -> None:
        self._path, self._stack = os.path.realpath(path), ExitStack()
        self._connection: sqlite3.Connection | None = None
        self._stamp: str | None = None

    @property
    def disturbed(self) -> bool:
        """Whether what was read through the present connection may be torn."""
        return self._stamp is not None and stamp_at(self._path) != self._stamp

    def read(
        self,
        query: Callable[[sqlite3.Connection], _Found],
        proves_itself: Callable[[_Found], bool] = lambda _: False,
    ) -> _Found:
        """What `query` gives, or raises, on a run that no writer disturbed.

        Raises `OSError` or `sqlite3.Error`.
        """
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                found = self._run(query)
                if proves_itself(found) or not self.disturbed:
                    return found
            except sqlite3.Error as error:
                passing = _code(error) in _PASSING and time.monotonic() < deadline
                if not passing and not self.disturbed:
                    raise
            self.close()
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("it was written each time that it was read")
            time.sleep(0.002)

    def close(self) -> None:
        self._connection = self._stamp = None
        self._stack.close()

    def _run(self, query: Callable[[sqlite3.Connection], _Found]) -> _Found:
        try:
            return query(self._connected())
        except UnicodeDecodeError as garbled:  # SQLite's message quotes a damaged schema
            error = sqlite3.DatabaseError(garbled.object.decode(errors="surrogateescape"))
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error from None

    def _connected(self) -> sqlite3.Connection:
        if self._connection is None:
            self.close()
            self._stamp = stamp_at(self._path)
            connection = self._stack.enter_context(read_only(self._path))
            # With query_only this writes nothing; it lets SQLite read a file that was cut short.
            connection.execute("PRAGMA writable_schema = ON")
            opened = connection.execute("PRAGMA database_list").fetchone()[2]
            (journal,) = connection.execute("PRAGMA journal_mode").fetchone()
            if opened != self._path or journal == "wal":
                self._stamp = None  # a private copy, or under SQLite's own locks
            self._connection = connection
        return self._connection
