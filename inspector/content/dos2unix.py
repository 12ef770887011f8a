"""Computes DVC 2's hash: MD5, with CRLF read as LF in whatever DVC takes for text."""

from __future__ import annotations

import hashlib
from copy import copy

BY_FILE = "md5-dos2unix"
"""The start of the file says whether it is text, as in DVC 2."""
BY_BLOCK = "md5-dos2unix-blocks"
"""The start of each block says whether that block is text, as when DVC 3 makes the old hash."""

_BLOCK, _SAMPLE = 1 << 20, 512
_TEXT = bytes(range(32, 127)) + b"\n\r\t\f\b"


class Dos2UnixHasher:
    """DVC converts each block apart, so a CRLF that lies across two blocks stays."""

    def __init__(self, algorithm: str = BY_FILE) -> None:
        self._by_block = algorithm == BY_BLOCK
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._room = _BLOCK
        self._is_text: bool | None = None
        self._pending = b""
        """These wait for more: they are too few to tell text by, or a CR that may get its LF."""

    def update(self, data: bytes | memoryview, /) -> None:
        rest = memoryview(data)
        while rest:
            piece, rest = rest[: self._room], rest[self._room :]
            self._room -= len(piece)
            self._take(piece, ends_block=not self._room)
            if not self._room:
                self._room = _BLOCK
                if self._by_block:
                    self._is_text = None

    def hexdigest(self) -> str:
        ended = copy(self)
        ended._md5 = self._md5.copy()
        ended._take(b"", ends_block=True)
        return ended._md5.hexdigest()

    def _take(self, piece: bytes | memoryview, *, ends_block: bool) -> None:
        if self._is_text is False:
            self._md5.update(piece)
            return
        data, self._pending = self._pending + piece, b""
        if self._is_text is None:
            if len(data) < _SAMPLE and not ends_block:
                self._pending = data
                return
            self._is_text = _looks_like_text(data[:_SAMPLE])
        if self._is_text and data.endswith(b"\r") and not ends_block:
            data, self._pending = data[:-1], b"\r"
        self._md5.update(data.replace(b"\r\n", b"\n") if self._is_text else data)


def _looks_like_text(sample: bytes) -> bool:
    return b"\0" not in sample and len(sample.translate(None, _TEXT)) * 10 <= len(sample) * 3
