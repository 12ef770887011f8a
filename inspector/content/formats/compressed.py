"""gzip, xz, bzip2 and zstd: a run of streams, then perhaps zeros."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain

from inspector.content.formats import stream_ends, tar
from inspector.content.formats.base import HEAD, FileBytes, altered, truncated, unless_zeroed
from inspector.content.formats.decoders import CorruptError, CutError, decode
from inspector.model.format_check import FormatCheck
from inspector.model.verdict import Cause

_MAGIC = {"gzip": b"\x1f\x8b", "xz": b"\xfd7zXZ\0", "bzip2": b"BZh", "zstd": b"\x28\xb5\x2f\xfd"}
_SKIPPABLE_FRAME = re.compile(rb"[P-_]\*M\x18")
_SHORTEST_GZIP = 20


class _TrailingDataError(Exception):
    """Something that is no stream follows the last stream."""


def check_gzip(subject: FileBytes) -> FormatCheck | None:
    if subject.deep:
        return _verify(subject, "gzip")
    # Its last bytes are a CRC and a length, which look like any others.
    return _cut(subject, "gzip") if subject.size < _SHORTEST_GZIP else None


def check_xz(subject: FileBytes) -> FormatCheck | None:
    return _check(subject, "xz", stream_ends.of_xz)


def check_bzip2(subject: FileBytes) -> FormatCheck | None:
    return _check(subject, "bzip2", stream_ends.of_bzip2)


def check_zstd(subject: FileBytes) -> FormatCheck | None:
    shape = _check(subject, "zstd", stream_ends.of_zstd)
    # Zeros can fill out the last block unseen, since its checksum is optional.
    return None if shape and not shape.cause and subject.ends_in_zeros(64) else shape


def _check(
    subject: FileBytes, codec: str, find_end: Callable[[FileBytes], int | None]
) -> FormatCheck | None:
    if subject.deep:
        return _verify(subject, codec)
    end = find_end(subject)
    if end is None:
        return _cut(subject, codec)
    if subject.unpadded_size() <= end:
        return FormatCheck(f"the {codec} stream has its ending")
    if _begins_stream(subject.read(end, 8), codec):
        return _cut(subject, codec)
    return _overlong(subject, codec)


def _verify(subject: FileBytes, codec: str) -> FormatCheck | None:
    content = _content(subject, codec)
    try:
        inner = tar.check_stream(content)
        for _ in content:
            pass
    except CutError:
        return _cut(subject, codec)
    except CorruptError:
        return unless_zeroed(subject, altered(f"the {codec} stream is corrupt"))
    except _TrailingDataError:
        return _overlong(subject, codec)
    if inner and inner.cause:
        return FormatCheck(f"inside the {codec} stream, {inner.reason}", inner.cause)
    return FormatCheck(f"the {codec} stream decompresses to its end")


def _content(subject: FileBytes, codec: str) -> Iterator[bytes]:
    limit, place, padding_at = subject.output(), 0, subject.unpadded_size()

    def feed() -> Iterator[bytes]:
        nonlocal place
        # A small first bite, since a file can hold a million tiny streams.
        for chunk in chain([subject.read(place, HEAD)], subject.chunks(place + HEAD)):
            place += len(chunk)
            yield chunk

    while place < padding_at:
        start = subject.read(place, HEAD)
        if zeros := len(start) - len(start.lstrip(b"\0")):
            # Only xz allows zeros between streams. Elsewhere they may be a hole.
            if codec != "xz":
                raise _TrailingDataError
            place += zeros
        elif start and _begins_stream(start, codec):
            unused = yield from decode(codec, feed(), limit)
            place -= len(unused)
        else:
            raise _TrailingDataError


def _begins_stream(data: bytes, codec: str) -> bool:
    magic = _MAGIC[codec]
    if codec == "zstd" and _SKIPPABLE_FRAME.match(data + b"P*M\x18"[len(data) :]):
        return True
    return magic.startswith(data[: len(magic)])


def _cut(subject: FileBytes, codec: str) -> FormatCheck:
    return unless_zeroed(subject, truncated(f"the {codec} stream ends early"))


def _overlong(subject: FileBytes, codec: str) -> FormatCheck | None:
    # Boot images and firmware rightly begin with a stream and go on with something else.
    if not subject.promised:
        return None
    return FormatCheck(f"other data follows the end of the {codec} stream", Cause.OVERLONG)
