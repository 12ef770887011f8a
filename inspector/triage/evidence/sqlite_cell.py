"""Streams the bytes in one cell of a SQLite database."""

from __future__ import annotations

import errno
import io
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING, BinaryIO, cast

from inspector.model.entry import Cell
from inspector.system.files import ChangedError
from inspector.system.sqlite.reader import DatabaseReader
from inspector.system.sqlite.rows import decode_row, quote_name

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ADDRESS_PREFIX = "cell:"

_MOST_READ_AT_ONCE = 4 << 20
_shared = threading.local()


@contextmanager
def sharing_connections() -> Iterator[None]:
    """Inside it this thread opens each database once, since opening may mean copying it."""
    with ExitStack() as stack:
        _shared.stack, _shared.readers = stack, {}
        try:
            yield
        finally:
            del _shared.stack


@contextmanager
def open_cell(path: str, cell: Cell) -> Iterator[tuple[BinaryIO, int]]:
    """The cell's bytes and their number. Raises `OSError`, as a file would."""
    with ExitStack() as stack:
        reader = _reader(path, stack)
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
    query = _lookup(cell.table, cell.column, tuple(key))
    # The open cursor holds one snapshot for both the lookup and the bytes.
    with closing(connection.execute(query, list(key.values()))) as cursor:
        rowid, kind = cursor.fetchone()
        if kind not in ("blob", "text"):
            return None if rowid is None else b""
        blob = connection.blobopen(cell.table, cell.column, rowid, readonly=True)
    if len(blob) > _MOST_READ_AT_ONCE:
        return blob
    with blob:
        return blob.read() if len(blob) else b""


@lru_cache(maxsize=16)
def _lookup(table: str, column: str, key: tuple[str, ...]) -> str:
    """The query for a cell. It adds an empty row, since Python closes a cursor after the last."""
    where = " AND ".join(f"{quote_name(name)} IS ?" for name in key)
    found = f"SELECT rowid, typeof({quote_name(column)}) FROM {quote_name(table)} WHERE {where}"
    return f"{found} UNION ALL SELECT NULL, NULL"


def _unreadable(error: sqlite3.Error) -> OSError:
    return OSError(errno.EIO, f"its database says: {error}")


def address_of(path: str, cell: Cell) -> str:
    """Names a cell as the source of a repair."""
    return ADDRESS_PREFIX + json.dumps([path, cell.table, cell.column, cell.locator])


def cell_at(address: str) -> tuple[str, Cell]:
    path, *fields = json.loads(address.removeprefix(ADDRESS_PREFIX))
    return path, Cell(*fields)


def _reader(path: str, stack: ExitStack) -> DatabaseReader:
    if not hasattr(_shared, "stack"):
        return stack.enter_context(closing(DatabaseReader(path)))
    if path not in _shared.readers:
        _shared.readers[path] = _shared.stack.enter_context(closing(DatabaseReader(path)))
    return cast(DatabaseReader, _shared.readers[path])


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

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        view = memoryview(buffer)
        data = self._blob.read(len(view))
        view[: len(data)] = data
        return len(data)
