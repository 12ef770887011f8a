"""Checks gzip, xz, bzip2 and zstd files: each is a run of streams, then perhaps zeros."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

from inspector.content.formats import stream_ends, tar
from inspector.content.formats.base import FileBytes, altered, truncated
from inspector.content.formats.decoders import CorruptError, CutError, decode
from inspector.content.hashing import HEAD
from inspector.model.format_check import FormatCheck, is_whole
from inspector.model.verdict import Cause

MAGIC = {"gzip": b"\x1f\x8b", "xz": b"\xfd7zXZ\0", "bzip2": b"BZh", "zstd": b"\x28\xb5\x2f\xfd"}
_FIND_END = {"xz": stream_ends.of_xz, "bzip2": stream_ends.of_bzip2, "zstd": stream_ends.of_zstd}
_SKIPPABLE_FRAME = re.compile(rb"[P-_]\*M\x18")
_SHORTEST_GZIP = 20


class _TrailingDataError(Exception):
    """Something that is no stream follows the last stream."""


def check(codec: str, file: FileBytes) -> FormatCheck | None:
    result = _verify(file, codec) if file.deep else _check_ending(file, codec)
    # Zeros can fill out zstd's last block unseen, since its checksum is optional.
    if codec == "zstd" and is_whole(result) and file.ends_in_zeros(64):
        return None
    return result


def _check_ending(file: FileBytes, codec: str) -> FormatCheck | None:
    if codec == "gzip":
        # Its last bytes are a CRC and a length, which look like any others.
        return _cut(file, codec) if file.size < _SHORTEST_GZIP else None
    end = _FIND_END[codec](file)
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
