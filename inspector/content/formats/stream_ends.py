"""Finds where a compressed file's last whole stream ends, without decompressing it."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from inspector.content.formats.base import CHEAP_BYTES, FileBytes, UndecidedError, little

_TAILS = (64, 1 << 16)
"""How far back to look: first where the ending belongs, then behind anything appended."""
_BZIP2_END = bytes.fromhex("177245385090")


def of_xz(file: FileBytes) -> int | None:
    for magic_at in file.find_backwards(b"YZ", file.unpadded_size(), _TAILS):
        if _xz_reaches_start(file, magic_at + 2):
            return magic_at + 2
    return None


def _xz_reaches_start(file: FileBytes, end: int) -> bool:
    """Follow the indexes back to byte 0: a footer alone may be that of an xz file stored inside."""
    steps = file.step_budget()
    while end:
        steps.spend()
        footer = file.read(end - 12, 12)
        if footer[10:] != b"YZ" or zlib.crc32(footer[4:10]) != little(footer[:4]):
            return False
        index_size = (little(footer[4:8]) + 1) * 4
        if index_size > CHEAP_BYTES:
            raise UndecidedError
        index = file.read(end - 12 - index_size, index_size)
        if not index or zlib.crc32(index[:-4]) != little(index[-4:]):
            return False
        block_sizes = list(_varints(index[1:-4]))[1::2]
        start = end - 12 - index_size - sum(size + -size % 4 for size in block_sizes) - 12
        if file.read(start, 6) != b"\xfd7zXZ\0":
            return False
        end = file.unpadded_size(start)
    return True


def _varints(data: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift = min(shift + 7, 63)
        if byte < 0x80:
            yield value
            value = shift = 0


def of_bzip2(file: FileBytes) -> int | None:
    """The end mark lies at any bit, and a CRC of 32 bits follows it."""
    end = min(file.unpadded_size() + 5, file.size)  # the CRC may end in zeros
    for length in _TAILS:
        tail = file.before(end, length)
        bits, ends = int.from_bytes(tail), []
        for shift in range(8):
            position = (bits >> shift).to_bytes(len(tail)).rfind(_BZIP2_END)
            if position >= 0:
                ends.append(end - len(tail) + position + 10)
        if ends:
            return max(ends) if max(ends) <= file.size else None
    return None


def of_zstd(file: FileBytes) -> int | None:
    """A zstd frame has no end mark, so this steps from block to block."""
    position, steps = 0, file.step_budget()
    while True:
        steps.spend()
        header = file.read(position, 8)
        if header[1:4] == b"*M\x18" and header[0] >> 4 == 5:  # a skippable frame
            position += 8 + little(header[4:])
        elif header[:4] == b"\x28\xb5\x2f\xfd":
            flags = little(header[4:5])
            position += _zstd_header_size(flags)
            last = False
            while not last:
                steps.spend()
                block = little(file.read(position, 3))
                if position + 3 > file.size or not (block or any(file.read(position, 64))):
                    return None
                last, repeats_one_byte = bool(block & 1), block >> 1 & 3 == 1
                position += 3 + (1 if repeats_one_byte else block >> 3)
            position += flags & 4  # the four bytes of a checksum
        else:
            return position if position <= file.size else None


def _zstd_header_size(flags: int) -> int:
    is_single_segment = flags & 0x20
    window = 0 if is_single_segment else 1
    dictionary_id = (0, 1, 2, 4)[flags & 3]
    content_size = (1 if is_single_segment else 0, 2, 4, 8)[flags >> 6]
    return 5 + window + dictionary_id + content_size
