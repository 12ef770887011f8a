"""Checks a tar archive, on disk or inside a compressed stream.

The standard library's reader is of no use here: it takes a cut or broken header for the end.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from inspector.content.formats.base import (
    CHEAP_BYTES,
    Budget,
    FileBytes,
    UndecidedError,
    altered,
    is_zeros,
    truncated,
)
from inspector.content.hashing import HEAD
from inspector.model.verdict import FormatCheck

BLOCK = 512
_END_MARK = 2 * BLOCK
_RECORD = 20 * BLOCK
_WITHOUT_DATA = b"123456"
_PAX_SIZE = re.compile(rb"(?:^|\n)\d+ size=(\d{1,20})\n")

Read = Callable[[int, int], bytes]
"""It takes an offset and a length. The offsets only ever grow."""


def begins(head: bytes, *, promised: bool = False) -> bool:
    if len(head) < BLOCK:
        return promised and head[257:262] == b"ustar"
    return (promised or head[257:262] == b"ustar") and _has_checksum(head[:BLOCK])


def check(file: FileBytes) -> FormatCheck | None:
    end = _walk(file.read, file.step_budget())
    if not isinstance(end, int):
        return end
    # Writers stop after the end mark, or fill the record. Any other run of zeros may be a cut,
    # or space that a downloader reserved and never filled.
    marked = end + _END_MARK
    if file.size not in (marked, marked + -marked % _RECORD):
        return None
    if not is_zeros(file.read(end, _RECORD + _END_MARK)) or is_zeros(file.before(end, HEAD)):
        return None
    return FormatCheck("the tar archive has all its members and its end mark")


def check_stream(chunks: Iterator[bytes]) -> FormatCheck | None:
    """The fault of the tar archive that `chunks` hold, if they hold one and it has one."""
    read = _Forward(chunks).read
    if not begins(read(0, BLOCK)):
        return None
    end = _walk(read, Budget(1 << 62))
    return end if isinstance(end, FormatCheck) else None


def _walk(read: Read, steps: Budget) -> FormatCheck | int | None:
    """Returns a fault, the offset of the end mark, or None if whole members end with no mark."""
    position, stated_size, announced = 0, None, False
    while header := read(position, BLOCK):
        steps.spend()
        if is_zeros(header):
            return position
        if len(header) < BLOCK:
            return truncated("the tar archive ends inside a header")
        size, kind = _number(header[124:136]), header[156:157]
        if size is None or not _has_checksum(header):
            return altered(f"the tar header at byte {position:,} is corrupt")
        position += BLOCK
        more_of_sparse_map = kind == b"S" and header[482]
        while more_of_sparse_map:
            more_of_sparse_map = any(read(position, BLOCK)[504:505])
            position += BLOCK
        announced = kind in b"xXLK"
        if kind in b"xX":
            if size > CHEAP_BYTES:
                raise UndecidedError
            found = _PAX_SIZE.search(read(position, size))
            stated_size = int(found[1]) if found else None
        elif not announced:
            if kind in _WITHOUT_DATA:
                size = 0
            elif stated_size is not None:
                size = stated_size
            stated_size = None
        if size and not read(position + size - 1, 1):
            return truncated("the tar archive ends inside a member")
        position += size + -size % BLOCK
    # Some writers leave out the end mark, and even the last member's padding.
    return truncated("the tar archive ends before a member that it names") if announced else None


def _number(field: bytes) -> int | None:
    if field[:1] == b"\x80":
        return int.from_bytes(field[1:])
    digits = field.partition(b"\0")[0].strip()
    return None if digits.strip(b"01234567") else int(digits or b"0", 8)


def _has_checksum(header: bytes) -> bool:
    rest, stated = header[:148] + header[156:], _number(header[148:156])
    total = sum(rest) + 8 * ord(" ")
    # Old writers summed signed bytes.
    return stated == total or stated == total - 256 * sum(byte >> 7 for byte in rest)


class _Forward:
    """Gives a `Read` over a stream that cannot seek."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._buffer, self._start = chunks, b"", 0

    def read(self, offset: int, length: int) -> bytes:
        while self._start + len(self._buffer) < offset + length:
            chunk = next(self._chunks, None)
            if chunk is None:
                break
            passed = min(offset - self._start, len(self._buffer))
            self._buffer, self._start = self._buffer[passed:] + chunk, self._start + passed
        return self._buffer[offset - self._start : offset - self._start + length]
