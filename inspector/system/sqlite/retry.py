"""Repeats a call to SQLite for as long as the database's owner gets in its way."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_COMMIT_SECONDS = 2.0


def retry(
    attempt: Callable[[], _Result],
    is_transient: Callable[[sqlite3.Error], bool],
    seconds: float,
    pause: float,
) -> _Result:
    """Call `attempt` until it succeeds. After `seconds`, even a transient error is raised."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return attempt()
        except sqlite3.Error as error:
            if not is_transient(error) or time.monotonic() > deadline:
                raise
        time.sleep(pause)


class WalConnection(sqlite3.Connection):
    """A connection that may not write the WAL's index.

    During the owner's commit that index looks torn. SQLite then retries only for connections that
    may write it, so this one repeats the call itself.
    """

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return _between_commits(partial(super().execute, *arguments))

    def blobopen(self, *arguments: Any, **options: Any) -> sqlite3.Blob:
        return _between_commits(partial(super().blobopen, *arguments, **options))

    def backup(self, *arguments: Any, **options: Any) -> None:
        _between_commits(partial(super().backup, *arguments, **options))


def _between_commits(call: Callable[[], _Result]) -> _Result:
    return retry(call, _met_a_commit, _COMMIT_SECONDS, pause=0.001)


def _met_a_commit(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY_RECOVERY
