"""Checks gzip, xz, bzip2 and zstd files: each is a run of streams, then perhaps zeros."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from itertools import chain

from inspector.content.formats import tar
from inspector.content.formats.base import (
    CHEAP_BYTES,
    FileBytes,
    UndecidedError,
    altered,
    little,
    truncated,
)
from inspector.content.formats.decoders import CorruptError, CutError, decode
from inspector.content.hashing import HEAD
from inspector.model.verdict import Cause, FormatCheck, is_whole

MAGIC = {"gzip": b"\x1f\x8b", "xz": b"\xfd7zXZ\0", "bzip2": b"BZh", "zstd": b"\x28\xb5\x2f\xfd"}
_SKIPPABLE_FRAME = re.compile(rb"[P-_]\*M\x18")
_SHORTEST_GZIP = 20
_TAILS = (64, 1 << 16)
"""How far back to look: first where the ending belongs, then behind anything appended."""
_BZIP2_END = bytes.fromhex("177245385090")


class _TrailingDataError(Exception):
    """Something that is no stream follows the last stream."""


def check(codec: str, file: FileBytes) -> FormatCheck | None:
    result = _verify(file, codec) if file.deep else _check_ending(file, codec)
    # Zeros can fill out zstd's last block unseen, since its checksum is optional.
    if codec == "zstd" and is_whole(result) and file.ends_in_zeros(64):
        return None
    return result


def _check_ending(file: FileBytes, codec: str) -> FormatCheck | None:
    """Find where the last whole stream ends, without decompressing it."""
    if codec == "gzip":
        # Its last bytes are a CRC and a length, which look like any others.
        return _cut(file, codec) if file.size < _SHORTEST_GZIP else None
    end = {"xz": _end_of_xz, "bzip2": _end_of_bzip2, "zstd": _end_of_zstd}[codec](file)
    if end is None:
        return _cut(file, codec)
    if file.unpadded_size() <= end:
        return FormatCheck(f"the {codec} stream has its ending")
    if _begins_stream(file.read(end, 8), codec):
        return _cut(file, codec)
    return _overlong(file, codec)


def _verify(file: FileBytes, codec: str) -> FormatCheck | None:
    content = _content(file, codec)
    try:
        inner = tar.check_stream(content)
        for _ in content:
            pass
    except CutError:
        return _cut(file, codec)
    except CorruptError:
        return file.unless_zeroed(altered(f"the {codec} stream is corrupt"))
    except _TrailingDataError:
        return _overlong(file, codec)
    if inner and inner.cause:
        return FormatCheck(f"inside the {codec} stream, {inner.reason}", inner.cause)
    return FormatCheck(f"the {codec} stream decompresses to its end")


def _content(file: FileBytes, codec: str) -> Iterator[bytes]:
    budget, position, padding_at = file.output_budget(), 0, file.unpadded_size()

    def feed() -> Iterator[bytes]:
        nonlocal position
        # The first read is small, since a file can hold a million tiny streams.
        for chunk in chain([file.read(position, HEAD)], file.chunks(position + HEAD)):
            position += len(chunk)
            yield chunk

    while position < padding_at:
        start = file.read(position, HEAD)
        if zeros := len(start) - len(start.lstrip(b"\0")):
            # Only xz allows zeros between streams. Elsewhere they may be a hole.
            if codec != "xz":
                raise _TrailingDataError
            position += zeros
        elif start and _begins_stream(start, codec):
            unused = yield from decode(codec, feed(), budget)
            position -= len(unused)
        else:
            raise _TrailingDataError


def _begins_stream(data: bytes, codec: str) -> bool:
    magic = MAGIC[codec]
    if codec == "zstd" and _SKIPPABLE_FRAME.match(data + b"P*M\x18"[len(data) :]):
        return True
    return magic.startswith(data[: len(magic)])


def _cut(file: FileBytes, codec: str) -> FormatCheck:
    return file.unless_zeroed(truncated(f"the {codec} stream ends early"))


def _overlong(file: FileBytes, codec: str) -> FormatCheck | None:
    # Boot images and firmware rightly begin with a stream and go on with something else.
    if not file.promised:
        return None
    return FormatCheck(f"other data follows the end of the {codec} stream", Cause.OVERLONG)


def _end_of_xz(file: FileBytes) -> int | None:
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
        if file.read(start, 6) != MAGIC["xz"]:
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


def _end_of_bzip2(file: FileBytes) -> int | None:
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


def _end_of_zstd(file: FileBytes) -> int | None:
    """A zstd frame has no end mark, so this steps from block to block."""
    position, steps = 0, file.step_budget()
    while True:
        steps.spend()
        header = file.read(position, 8)
        if _SKIPPABLE_FRAME.match(header):
            position += 8 + little(header[4:])
        elif header[:4] == MAGIC["zstd"]:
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
