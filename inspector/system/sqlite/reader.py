"""Runs queries on a database in use, and repeats any that a writer may have disturbed."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from inspector.system.files import stamp_at
from inspector.system.sqlite.connect import damage_error, read_only, retry

_Found = TypeVar("_Found")

_RETRY_SECONDS = 10.0
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TRANSIENT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
)


class _TornReadError(sqlite3.OperationalError):
    """The file was written while a query read it without a lock."""


def is_damage(error: BaseException) -> bool:
    """Whether SQLite blames the file's content, rather than its owner or the system."""
    return _code(error) in _DAMAGE or str(error) == "unsupported file format"


def _is_transient(error: sqlite3.Error) -> bool:
    return isinstance(error, _TornReadError) or _code(error) in _TRANSIENT


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


class DatabaseReader:
    """A database that has no WAL yet is read without a lock, so a new owner can write under us."""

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

        A result that `proves_itself` is accepted even from a disturbed run.
        Raises `OSError` or `sqlite3.Error`.
        """

        def attempt() -> _Found:
            try:
                found = self._run(query)
                if proves_itself(found) or not self.disturbed:
                    return found
            except sqlite3.Error as error:
                if not self.disturbed:
                    if _is_transient(error):
                        self.close()
                    raise
            self.close()
            raise _TornReadError("it was written each time that it was read")

        return retry(attempt, _is_transient, _RETRY_SECONDS, pause=0.002)

    def close(self) -> None:
        self._connection = self._stamp = None
        self._stack.close()

    def _run(self, query: Callable[[sqlite3.Connection], _Found]) -> _Found:
        try:
            self._connection = self._connection or self._connect()
            return query(self._connection)
        except UnicodeDecodeError as garbled:  # SQLite's message quotes a damaged schema
            raise damage_error(garbled.object.decode(errors="surrogateescape")) from None

    def _connect(self) -> sqlite3.Connection:
        self.close()
        self._stamp = stamp_at(self._path)
        connection = self._stack.enter_context(read_only(self._path))
        # With query_only this writes nothing; it lets SQLite read a file that was cut short.
        connection.execute("PRAGMA writable_schema = ON")
        _, _, opened = connection.execute("PRAGMA database_list").fetchone()
        (journal,) = connection.execute("PRAGMA journal_mode").fetchone()
        if opened != self._path or journal == "wal":
            self._stamp = None  # we read a private copy, or under SQLite's own locks
        return connection
