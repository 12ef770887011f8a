"""Keeps a download for long enough to examine it."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from contextlib import suppress
from tempfile import SpooledTemporaryFile, gettempdir
from typing import BinaryIO, cast

from inspector.content.formats.detect import has_format
from inspector.content.formats.doubts import doubt_in_ends, find_doubt
from inspector.content.hashing import Head
from inspector.model.verdict import FormatCheck

_MOST_IN_MEMORY = 4 << 20


class Spool:
    """A large object goes to a temporary file, and only if it has a format to check."""

    def __init__(self, name: str, head: Head) -> None:
        """`head` must be given each chunk before the spool is."""
        self._name, self._head = name, head
        self._size = self._data_end = 0
        self._file = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115

    def close(self) -> None:
        with suppress(OSError):  # closing tries a failed write once more
            self._file.close()

    def update(self, chunk: bytes | memoryview) -> None:
        if data := bytes(chunk).rstrip(b"\0"):
            self._data_end = self._size + len(data)
        self._size += len(chunk)
        if self._file.closed:
            return
        with suppress(OSError):
            if self._size <= _MOST_IN_MEMORY or (self._has_format and self._has_room):
                self._file.write(chunk)
                self._file.flush()
                return
        self.close()

    def find_doubt(self, rivals: Collection[int]) -> tuple[FormatCheck | None, FormatCheck | None]:
        if not self._file.closed:
            return find_doubt(cast(BinaryIO, self._file), self._name, self._size, rivals)
        if self._has_format:
            return None, FormatCheck("there is no room in the folder TMPDIR to check its format")
        return None, doubt_in_ends(self._head.data, self._size, self._data_end, rivals)

    @property
    def _has_format(self) -> bool:
        return has_format(self._head.data, self._name)

    @property
    def _has_room(self) -> bool:
        """The spool takes at most half the free space, since a full disk may be the incident."""
        return shutil.disk_usage(gettempdir()).free > self._size
