"""What the stores that read another program's SQLite tables have in common."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from inspector.system.files import head_of
from inspector.system.sqlite import MAGIC
from inspector.system.sqlite.rows import quote_name


class Column(NamedTuple):
    """A row of `PRAGMA table_info`."""

    place: int
    name: str
    type: str
    not_null: int
    default: str | None
    place_in_key: int
    """This counts from 1, and is 0 for a column outside the primary key."""


def columns_of(connection: sqlite3.Connection, table: str) -> list[Column]:
    return list(map(Column._make, connection.execute(f"PRAGMA table_info({quote_name(table)})")))


def sizes_of(path: str) -> tuple[int, int]:
    """The size of a database file, and the size that its header states, or 0 without a header."""
    header = head_of(path, 32)
    page_size, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    stated = pages * (65536 if page_size == 1 else page_size)
    return os.path.getsize(path), stated if header.startswith(MAGIC) else 0


@contextmanager
def collecting(complaints: list[str], is_damage: Callable[[sqlite3.Error], bool]) -> Iterator[None]:
    """Damage only ends the block, and what SQLite says of it is added to `complaints`."""
    try:
        yield
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        complaints.append(str(error))
