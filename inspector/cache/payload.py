"""Reads an object in any of the forms in which a caller may hand it over."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, cast

from inspector.content.hashing import CHUNK, read_chunks
from inspector.model.errors import UsageError

_Buffer = bytes | bytearray | memoryview
Data = _Buffer | Iterable[bytes] | Callable[[], Iterable[bytes]]


class Payload:
    def __init__(self, data: Data) -> None:
        if isinstance(data, str | io.TextIOBase):
            raise UsageError("The cache stores bytes, not text.", hint="Encode it first.")
        self._data = data
        self._start = data.tell() if isinstance(data, io.IOBase) and data.seekable() else None
        self.in_memory = isinstance(data, _Buffer)
        self.repeatable = self._start is not None or not isinstance(data, Iterator)

    def chunks(self) -> Iterator[bytes]:
        data = self._data() if callable(self._data) else self._data
        if isinstance(data, _Buffer):
            view = memoryview(data).cast("B")
            return (bytes(view[at : at + CHUNK]) for at in range(0, len(view), CHUNK))
        if isinstance(data, io.IOBase):
            if self._start is not None:
                data.seek(self._start)
            return read_chunks(cast(BinaryIO, data))
        return iter(data)
