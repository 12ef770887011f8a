"""zip and its relatives.

The standard library's reader accepts the end record of a zip stored inside a cut one, holds the
whole directory in memory and decompresses some methods without a bound, so this reads its own.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from inspector.content.formats.base import (
    CHEAP_BYTES,
    Allowance,
    FileBytes,
    UndecidedError,
    altered,
    little,
    truncated,
    unless_zeroed,
)
from inspector.content.formats.decoders import CorruptError, CutError, decode
from inspector.model.format_check import FormatCheck
from inspector.model.verdict import Cause

_LOCAL, _CENTRAL, _END, _END64, _LOCATOR = b"PK\3\4", b"PK\1\2", b"PK\5\6", b"PK\6\6", b"PK\6\7"
_END_RECORD = struct.Struct("<4xH6xLLH")
_END64_RECORD = struct.Struct("<16xL20xQQ")
_DIRECTORY_ENTRY = struct.Struct("<8xHH4xLLLHHH8xL")
_TAILS = (128, _END_RECORD.size + 0xFFFF)
_OVERFLOW = 0xFFFFFFFF
_STORED, _ENCRYPTED = 0, 1
_CODECS = {8: "deflate", 12: "bzip2", 93: "zstd", 95: "xz"}


class _Directory(NamedTuple):
    start: int
    size: int
    shift: int
    """How many bytes precede the archive that its offsets do not count."""
    end: int
    """Where the end record and its comment stop."""


class _Member(NamedTuple):
    name: str
    flags: int
    method: int
    crc: int
    size: int
    packed_size: int
    offset: int


def check(subject: FileBytes) -> FormatCheck | None:
    head = subject.read(0, 30)
    bare = head.startswith((_LOCAL, _END))
    found = list(_directories(subject))
    own = next((each for each in found if _is_outermost(subject, each, bare)), None)
    if own is None:
        return _without_directory(subject, head, found) if bare else None
    if own.end > subject.size:
        return truncated("the zip ends inside its comment")
    if subject.unpadded_size() > own.end:
        # Every reader puts up with a signature or a stray line here.
        return _overlong() if subject.read(own.end, len(head)) == head else None
    if own.shift >= 1 << 32 or not subject.deep:
        return FormatCheck("the zip has its directory and its end record")
    return _verify(subject, own)


def _directories(subject: FileBytes) -> Iterator[_Directory]:
    """The directories whose end records lie in the tail, last first."""
    end = min(subject.unpadded_size() + _END_RECORD.size, subject.size)
    for length in _TAILS:
        tail = subject.before(end, length)
        place = len(tail)
        while (place := tail.rfind(_END, 0, place)) >= 0:
            if directory := _directory(subject, end - len(tail) + place):
                yield directory
                if not directory.shift:
                    return


def _directory(subject: FileBytes, place: int) -> _Directory | None:
    record = subject.read(place, _END_RECORD.size)
    if len(record) < _END_RECORD.size:
        return None
    disk, size, offset, comment = _END_RECORD.unpack(record)
    end = place + len(record) + comment
    if (locator := subject.read(place - 20, 20)).startswith(_LOCATOR):
        for start in (place - 20 - _END64_RECORD.size, little(locator[8:16])):
            record = subject.read(start, _END64_RECORD.size)
            if record.startswith(_END64) and len(record) == _END64_RECORD.size:
                place, (disk, size, offset) = start, _END64_RECORD.unpack(record)
                break
    start = place - size
    if size and subject.read(start, 4) != _CENTRAL:
        if subject.read(offset, 4) == _CENTRAL:  # something lies between directory and record
            raise UndecidedError
        return None
    if disk:  # the last piece of a split archive
        raise UndecidedError
    return _Directory(start, size, start - offset, end) if size or not offset else None


def _is_outermost(subject: FileBytes, directory: _Directory, bare: bool) -> bool:
    # Writers that lack zip64 let their offsets wrap round.
    if not directory.shift % (1 << 32):
        return True
    is_after_program = not bare and 0 < directory.shift <= CHEAP_BYTES
    return is_after_program and _LOCAL not in subject.read(0, directory.shift)


def _without_directory(
    subject: FileBytes, head: bytes, others: list[_Directory]
) -> FormatCheck | None:
    for other in others:
        if subject.read(other.shift, len(head)) == head:
            return _overlong()
        if other.shift < 0:
            return altered("the zip lacks bytes that its directory counts")
        if subject.read(other.shift - _END_RECORD.size, 4) == _END:  # two archives, joined
            return None
    return unless_zeroed(subject, truncated("the zip has no end record"))


def _overlong() -> FormatCheck:
    return FormatCheck("the zip begins a second time, as when a retry is appended", Cause.OVERLONG)


def _verify(subject: FileBytes, directory: _Directory) -> FormatCheck:
    limit, all_checked = subject.output(), True
    try:
        for member in _members(subject, directory):
            try:
                all_checked &= _verify_member(subject, member, limit)
            except (CorruptError, CutError):
                return altered(f"the zip's member {member.name[:80]!r} is corrupt")
    except CorruptError:
        return altered("the zip's directory is corrupt")
    if all_checked:
        return FormatCheck("every member of the zip matches its CRC")
    return FormatCheck(
        "the zip has its directory and its end record, though not every CRC can be tried"
    )


def _members(subject: FileBytes, directory: _Directory) -> Iterator[_Member]:
    place = directory.start
    while place < directory.start + directory.size:
        entry = subject.read(place, _DIRECTORY_ENTRY.size)
        if entry.startswith(b"PK\5\5"):  # a signature closes the directory
            return
        if len(entry) < _DIRECTORY_ENTRY.size or not entry.startswith(_CENTRAL):
            raise CorruptError
        flags, method, crc, packed, size, name, extra, comment, offset = _DIRECTORY_ENTRY.unpack(
            entry
        )
        text = subject.read(place + len(entry), name + extra)
        size, packed, offset = _widened(text[name:], size, packed, offset)
        title = text[:name].decode(errors="replace")
        yield _Member(title, flags, method, crc, size, packed, offset + directory.shift)
        place += len(entry) + name + extra + comment


def _widened(extra: bytes, *numbers: int) -> list[int]:
    """`numbers`, with those that overflowed taken from the zip64 field in `extra`."""
    if _OVERFLOW not in numbers:
        return list(numbers)
    while extra and little(extra[:2]) != 1:
        extra = extra[4 + little(extra[2:4]) :]
    wide = (little(extra[at : at + 8]) for at in range(4, 4 + little(extra[2:4]), 8))
    return [next(wide, number) if number == _OVERFLOW else number for number in numbers]


def _verify_member(subject: FileBytes, member: _Member, limit: Allowance) -> bool:
    """Raise if it is corrupt. False if it cannot be tried."""
    header = subject.read(member.offset, 30)
    if not header.startswith(_LOCAL):
        raise CorruptError
    if member.flags & _ENCRYPTED or not (member.method == _STORED or member.method in _CODECS):
        return False
    start = member.offset + len(header) + little(header[26:28]) + little(header[28:30])
    limit.spend(member.packed_size if start + member.packed_size <= subject.size else 0)
    chunks = subject.chunks(start, member.packed_size)
    if member.method != _STORED and member.packed_size:
        chunks = decode(_CODECS[member.method], chunks, limit)
    crc = size = 0
    for chunk in chunks:
        crc, size = zlib.crc32(chunk, crc), size + len(chunk)
    # PyTorch can be told to write zero for every CRC.
    if (size - member.size) % (1 << 32) or member.crc not in (crc, 0):
        raise CorruptError
    return member.crc == crc
