"""Checks zip archives, under any of their names (jar, whl, docx and so on).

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
    Budget,
    FileBytes,
    UndecidedError,
    altered,
    little,
    truncated,
)
from inspector.content.formats.decoders import CorruptError, CutError, decode
from inspector.model.verdict import Cause, FormatCheck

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


def check(file: FileBytes) -> FormatCheck | None:
    head = file.read(0, 30)
    starts_as_zip = head.startswith((_LOCAL, _END))
    found = list(_directories(file))
    own = next((each for each in found if _is_outermost(file, each, starts_as_zip)), None)
    if own is None:
        return _without_directory(file, head, found) if starts_as_zip else None
    if own.end > file.size:
        return truncated("the zip ends inside its comment")
    if file.unpadded_size() > own.end:
        # Every reader puts up with a signature or a stray line here.
        return _overlong() if file.read(own.end, len(head)) == head else None
    if own.shift >= 1 << 32 or not file.deep:
        return FormatCheck("the zip has its directory and its end record")
    return _verify(file, own)


def _directories(file: FileBytes) -> Iterator[_Directory]:
    """The directories whose end records lie in the tail, last first."""
    end = min(file.unpadded_size() + _END_RECORD.size, file.size)
    for position in file.find_backwards(_END, end, _TAILS):
        if directory := _directory(file, position):
            yield directory
            if not directory.shift:
                return


def _directory(file: FileBytes, position: int) -> _Directory | None:
    record = file.read(position, _END_RECORD.size)
    if len(record) < _END_RECORD.size:
        return None
    disk, size, offset, comment = _END_RECORD.unpack(record)
    end = position + len(record) + comment
    if (locator := file.read(position - 20, 20)).startswith(_LOCATOR):
        for start in (position - 20 - _END64_RECORD.size, little(locator[8:16])):
            record = file.read(start, _END64_RECORD.size)
            if record.startswith(_END64) and len(record) == _END64_RECORD.size:
                position, (disk, size, offset) = start, _END64_RECORD.unpack(record)
                break
    start = position - size
    if size and file.read(start, 4) != _CENTRAL:
        if file.read(offset, 4) == _CENTRAL:  # something lies between directory and record
            raise UndecidedError
        return None
    if disk:  # the last piece of a split archive
        raise UndecidedError
    return _Directory(start, size, start - offset, end) if size or not offset else None


def _is_outermost(file: FileBytes, directory: _Directory, starts_as_zip: bool) -> bool:
    # Writers that lack zip64 let their offsets wrap round.
    if not directory.shift % (1 << 32):
        return True
    is_after_program = not starts_as_zip and 0 < directory.shift <= CHEAP_BYTES
    return is_after_program and _LOCAL not in file.read(0, directory.shift)


def _without_directory(
    file: FileBytes, head: bytes, others: list[_Directory]
) -> FormatCheck | None:
    for other in others:
        if file.read(other.shift, len(head)) == head:
            return _overlong()
        if other.shift < 0:
            return altered("the zip lacks bytes that its directory counts")
        if file.read(other.shift - _END_RECORD.size, 4) == _END:  # two archives, joined
            return None
    return file.unless_zeroed(truncated("the zip has no end record"))


def _overlong() -> FormatCheck:
    return FormatCheck("the zip begins a second time, as when a retry is appended", Cause.OVERLONG)


def _verify(file: FileBytes, directory: _Directory) -> FormatCheck:
    budget, all_checked = file.output_budget(), True
    try:
        for member in _members(file, directory):
            try:
                all_checked = _verify_member(file, member, budget) and all_checked
            except (CorruptError, CutError):
                return altered(f"the zip's member {member.name[:80]!r} is corrupt")
    except CorruptError:
        return altered("the zip's directory is corrupt")
    if all_checked:
        return FormatCheck("every member of the zip matches its CRC")
    return FormatCheck(
        "the zip has its directory and its end record, though not every CRC can be tried"
    )


def _members(file: FileBytes, directory: _Directory) -> Iterator[_Member]:
    position = directory.start
    while position < directory.start + directory.size:
        entry = file.read(position, _DIRECTORY_ENTRY.size)
        if entry.startswith(b"PK\5\5"):  # a signature closes the directory
            return
        if len(entry) < _DIRECTORY_ENTRY.size or not entry.startswith(_CENTRAL):
            raise CorruptError
        flags, method, crc, packed, size, name, extra, comment, offset = _DIRECTORY_ENTRY.unpack(
            entry
        )
        text = file.read(position + len(entry), name + extra)
        size, packed, offset = _widened(text[name:], size, packed, offset)
        title = text[:name].decode(errors="replace")
        yield _Member(title, flags, method, crc, size, packed, offset + directory.shift)
        position += len(entry) + name + extra + comment


def _widened(extra: bytes, *numbers: int) -> list[int]:
    """`numbers`, with those that overflowed taken from the zip64 field in `extra`."""
    if _OVERFLOW not in numbers:
        return list(numbers)
    while extra and little(extra[:2]) != 1:
        extra = extra[4 + little(extra[2:4]) :]
    wide = (little(extra[at : at + 8]) for at in range(4, 4 + little(extra[2:4]), 8))
    return [next(wide, number) if number == _OVERFLOW else number for number in numbers]


def _verify_member(file: FileBytes, member: _Member, budget: Budget) -> bool:
    """Whether its CRC could be checked. Raises if the member is corrupt."""
    header = file.read(member.offset, 30)
    if not header.startswith(_LOCAL):
        raise CorruptError
    if member.flags & _ENCRYPTED or not (member.method == _STORED or member.method in _CODECS):
        return False
    start = member.offset + len(header) + little(header[26:28]) + little(header[28:30])
    budget.spend(member.packed_size if start + member.packed_size <= file.size else 0)
    chunks = file.chunks(start, member.packed_size)
    if member.method != _STORED and member.packed_size:
        chunks = decode(_CODECS[member.method], chunks, budget)
    crc = size = 0
    for chunk in chunks:
        crc, size = zlib.crc32(chunk, crc), size + len(chunk)
    # PyTorch can be told to write zero for every CRC.
    if (size - member.size) % (1 << 32) or member.crc not in (crc, 0):
        raise CorruptError
    return member.crc == crc
