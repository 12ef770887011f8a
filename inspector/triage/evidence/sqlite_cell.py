"""Streams the bytes in one cell of a SQLite database."""

from __future__ import annotations

import errno
import io
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, BinaryIO, cast

from inspector.model.entry import Cell
from inspector.system.files import ChangedError
from inspector.system.sqlite.reader import DatabaseReader
from inspector.system.sqlite.rows import decode_row, quote_name

ADDRESS_PREFIX = "cell:"

_MOST_READ_AT_ONCE = 4 << 20
_shared = threading.local()


@contextmanager
def sharing_connections() -> Iterator[None]:
    """Inside it this thread opens each database once, since opening may mean copying it."""
    with ExitStack() as stack:
        _shared.reader = cache(lambda path: stack.enter_context(closing(DatabaseReader(path))))
        try:
            yield
        finally:
            del _shared.reader


@contextmanager
def open_cell(path: str, cell: Cell) -> Iterator[tuple[BinaryIO, int]]:
    """The cell's bytes and their number. Raises `OSError`, as a file would."""
    shared = getattr(_shared, "reader", None)
    with nullcontext(shared(path)) if shared else closing(DatabaseReader(path)) as reader:
        try:
            found = reader.read(partial(_find, cell))
        except sqlite3.Error as error:
            raise _unreadable(error) from error
        if found is None:
            raise FileNotFoundError(errno.ENOENT, "the row is gone")
        if isinstance(found, bytes):
            yield io.BytesIO(found), len(found)
            return
        try:
            with found:
                yield cast(BinaryIO, _BlobStream(found)), len(found)
        except sqlite3.Error as error:
            raise (ChangedError() if reader.disturbed else _unreadable(error)) from error
        if reader.disturbed:
            raise ChangedError


def _find(cell: Cell, connection: sqlite3.Connection) -> bytes | sqlite3.Blob | None:
    """A small value is read whole, so that a torn read can be retried. A large one streams."""
    key = decode_row(cell.locator)
    where = " AND ".join(f"{quote_name(name)} IS ?" for name in key)
    query = f"SELECT rowid, typeof({quote_name(cell.column)}) FROM {quote_name(cell.table)}"
    # The open cursor holds one snapshot for both the lookup and the bytes. Python closes a cursor
    # after its last row, so an empty row is added.
    query += f" WHERE {where} UNION ALL SELECT NULL, NULL"
    with closing(connection.execute(query, list(key.values()))) as cursor:
        rowid, kind = cursor.fetchone()
        if kind not in ("blob", "text"):
            return None if rowid is None else b""
        blob = connection.blobopen(cell.table, cell.column, rowid, readonly=True)
    if len(blob) > _MOST_READ_AT_ONCE:
        return blob
    with blob:
        return blob.read() if len(blob) else b""


def _unreadable(error: sqlite3.Error) -> OSError:
    return OSError(errno.EIO, f"its database says: {error}")


def address_of(path: str, cell: Cell) -> str:
    """Names a cell as the source of a repair."""
    return ADDRESS_PREFIX + json.dumps([path, cell.table, cell.column, cell.locator])


def cell_at(address: str) -> tuple[str, Cell]:
    path, *fields = json.loads(address.removeprefix(ADDRESS_PREFIX))
    return path, Cell(*fields)


class _BlobStream(io.RawIOBase):
    """Makes a blob behave as a file: `sqlite3.Blob` has no `readinto`, nor seeks past its end."""

    def __init__(self, blob: sqlite3.Blob) -> None:
        self._blob = blob

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        start = (0, self._blob.tell(), len(self._blob))[whence]
        self._blob.seek(max(0, min(start + offset, len(self._blob))))
        return self._blob.tell()

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer)
        data = self._blob.read(len(view))
        view[: len(data)] = data
        return len(data)
