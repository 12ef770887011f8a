"""Finds where a compressed file's last whole stream ends, without decompressing it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from inspector.content.formats.base import CHEAP_BYTES, FileBytes, UndecidedError, little

_TAILS = (64, 1 << 16)
"""How far back to look: first where the ending belongs, then behind anything appended."""
_BZIP2_END = bytes.fromhex("177245385090")


def of_xz(subject: FileBytes) -> int | None:
    end = subject.unpadded_size()
    for length in _TAILS:
        tail = subject.before(end, length)
        place = len(tail)
        while (place := tail.rfind(b"YZ", 0, place)) >= 0:
            footer_end = end - len(tail) + place + 2
            if _xz_reaches_start(subject, footer_end):
                return footer_end
    return None


def _xz_reaches_start(subject: FileBytes, end: int) -> bool:
    """Follow the indexes back to byte 0: a footer alone may be that of an xz file stored inside."""
    steps = subject.steps()
    while end:
        steps.spend()
        footer = subject.read(end - 12, 12)
        if footer[10:] != b"YZ" or zlib.crc32(footer[4:10]) != little(footer[:4]):
            return False
        index_size = (little(footer[4:8]) + 1) * 4
        if index_size > CHEAP_BYTES:
            raise UndecidedError
        index = subject.read(end - 12 - index_size, index_size)
        if not index or zlib.crc32(index[:-4]) != little(index[-4:]):
            return False
        block_sizes = list(_varints(index[1:-4]))[1::2]
        start = end - 12 - index_size - sum(size + -size % 4 for size in block_sizes) - 12
        if subject.read(start, 6) != b"\xfd7zXZ\0":
            return False
        end = subject.unpadded_size(start)
    return True


def _varints(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift = min(shift + 7, 63)
        if byte < 0x80:
            yield value
            value = shift = 0


def of_bzip2(subject: FileBytes) -> int | None:
    """The end mark lies at any bit, and a CRC of 32 bits follows it."""
    end = min(subject.unpadded_size() + 5, subject.size)  # the CRC may end in zeros
    for length in _TAILS:
        tail = subject.before(end, length)
        bits, ends = int.from_bytes(tail), []
        for shift in range(8):
            place = (bits >> shift).to_bytes(len(tail)).rfind(_BZIP2_END)
            if place >= 0:
                ends.append(end - len(tail) + place + 10)
        if ends:
            return max(ends) if max(ends) <= subject.size else None
    return None


def of_zstd(subject: FileBytes) -> int | None:
    """It has no end mark, so step from block to block."""
    place, steps = 0, subject.steps()
    while True:
        steps.spend()
        header = subject.read(place, 8)
        if header[1:4] == b"*M\x18" and header[0] >> 4 == 5:  # a skippable frame
            place += 8 + little(header[4:])
        elif header[:4] == b"\x28\xb5\x2f\xfd":
            flags = little(header[4:5])
            single = flags >> 5 & 1
            place += 6 - single + (0, 1, 2, 4)[flags & 3] + (single, 2, 4, 8)[flags >> 6]
            last = False
            while not last:
                steps.spend()
                block = little(subject.read(place, 3))
                if place + 3 > subject.size or not (block or any(subject.read(place, 64))):
                    return None
                last, repeats_one_byte = bool(block & 1), block >> 1 & 3 == 1
                place += 3 + (1 if repeats_one_byte else block >> 3)
            place += flags & 4  # the four bytes of a checksum
        else:
            return place if place <= subject.size else None
