"""Copies a SQLite database that is in use, together with its faults."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing, suppress

from inspector.system.sqlite.reader import DatabaseReader, is_damage

_ENDINGS = ("", "-wal")


def database_size(path: str) -> int:
    files = (os.path.realpath(path) + ending for ending in _ENDINGS)
    return sum(map(os.path.getsize, filter(os.path.exists, files)))


def copy_database(path: str, copy: str) -> None:
    """Copy it page by page, so that a bad page stays bad. Raises `OSError`."""

    def back_up(source: sqlite3.Connection) -> None:
        with closing(sqlite3.connect(copy)) as target:
            target.execute("PRAGMA synchronous = OFF")
            source.backup(target)

    try:
        with closing(DatabaseReader(path)) as reader:
            reader.read(back_up)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise OSError(f"SQLite says: {error}") from error
        for ending in _ENDINGS:
            with suppress(FileNotFoundError):
                shutil.copyfile(os.path.realpath(path) + ending, copy + ending)
