"""A connection for a reader that may not write the WAL's index."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_PATIENCE_SECONDS, _PAUSE_SECONDS = 2.0, 0.001


class WalConnection(sqlite3.Connection):
    """Caught amid the owner's commit, the index looks torn. SQLite retries only for writers."""

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        return _between_commits(partial(super().execute, *arguments))

    def blobopen(self, *arguments: Any, **options: Any) -> sqlite3.Blob:
        return _between_commits(partial(super().blobopen, *arguments, **options))

    def backup(self, *arguments: Any, **options: Any) -> None:
        _between_commits(partial(super().backup, *arguments, **options))


def _between_commits(begin: Callable[[], _Result]) -> _Result:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return begin()
        except sqlite3.OperationalError as error:
            torn = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY_RECOVERY
            if not torn or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE_SECONDS)
