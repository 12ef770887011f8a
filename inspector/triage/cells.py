"""Streams the bytes in one cell of a SQLite database."""

from __future__ import annotations

import errno
import io
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, BinaryIO, cast

from inspector.model.entry import Cell
from inspector.system.rows import decode_row, quote_name
from inspector.system.sqlite import read_only

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

ADDRESS_PREFIX = "cell:"

_shared = threading.local()


@contextmanager
def sharing_connections() -> Iterator[None]:
    """Inside it this thread opens each database once, since opening may mean copying it."""
    with ExitStack() as stack:
        _shared.stack, _shared.connections = stack, {}
        try:
            yield
        finally:
            del _shared.stack


@contextmanager
def open_cell(path: str, cell: Cell) -> Iterator[tuple[BinaryIO, int]]:
    """The cell's bytes and their number. Raises `OSError`, as a file would."""
    key = decode_row(cell.locator)
    where = " AND ".join(f"{quote_name(name)} IS ?" for name in key)
    query = f"SELECT rowid, typeof({quote_name(cell.column)}) FROM {quote_name(cell.table)}"
    try:
        with ExitStack() as stack:
            connection = _connection(path, stack)
            # The open cursor holds one snapshot for both the lookup and the bytes.
            cursor = connection.execute(f"{query} WHERE {where}", list(key.values()))
            stack.callback(cursor.close)
            if (row := cursor.fetchone()) is None:
                raise FileNotFoundError(errno.ENOENT, "the row is gone")
            if row[1] not in ("blob", "text"):
                yield io.BytesIO(), 0
                return
            blob = connection.blobopen(cell.table, cell.column, row[0], readonly=True)
            yield cast(BinaryIO, _BlobStream(stack.enter_context(blob))), len(blob)
    except sqlite3.Error as error:
        raise OSError(errno.EIO, f"its database says: {error}") from error


def address_of(path: str, cell: Cell) -> str:
    """Names a cell as the source of a repair."""
    return ADDRESS_PREFIX + json.dumps([path, cell.table, cell.column, cell.locator])


def cell_at(address: str) -> tuple[str, Cell]:
    path, *fields = json.loads(address.removeprefix(ADDRESS_PREFIX))
    return path, Cell(*fields)


def _connection(path: str, stack: ExitStack) -> sqlite3.Connection:
    if not hasattr(_shared, "stack"):
        return stack.enter_context(read_only(path))
    if path not in _shared.connections:
        _shared.connections[path] = _shared.stack.enter_context(read_only(path))
    return cast(sqlite3.Connection, _shared.connections[path])


class _BlobStream(io.RawIOBase):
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
