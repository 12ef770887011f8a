"""Checks a segment of a Borg 1 repository: a magic, then entries that each carry a CRC."""

from __future__ import annotations

import struct

from inspector.content.formats.base import FileBytes, altered, is_zeros, truncated
from inspector.model.text import count
from inspector.model.verdict import Cause, FormatCheck

ENDING = ".borg-segment"
"""A segment is named by a bare number, so its store must say that it is one."""
COMMIT = bytes.fromhex("40f43c25 09000000 02")
"""The entry with which a committed segment ends."""

_MAGIC = b"BORG_SEG"
_HEADER = struct.Struct("<IIB")
_CRC_SIZE = 4
_LEAST_BY_TAG = {0: _HEADER.size + 32, 1: _HEADER.size + 32, 2: _HEADER.size}
_LARGEST_ENTRY = 20 << 20


def check(file: FileBytes) -> FormatCheck | None:
    if not file.size:
        return FormatCheck("it is empty, which no Borg segment is", Cause.EMPTY)
    if (head := file.read(0, len(_MAGIC))) != _MAGIC:
        if _MAGIC.startswith(head):
            return truncated("it ends inside the mark that begins a Borg segment")
        return _garbled(head, "it does not begin as a Borg segment does")
    offset, entries, steps = len(_MAGIC), 0, file.step_budget()
    while offset < file.size:
        steps.spend()
        where = f"the entry at byte {offset:,}"
        header = file.read(offset, _HEADER.size)
        if len(header) < _HEADER.size:
            return truncated(f"it ends inside {where}")
        crc, size, tag = _HEADER.unpack(header)
        if tag not in _LEAST_BY_TAG or not _LEAST_BY_TAG[tag] <= size <= _LARGEST_ENTRY:
            return _garbled(header, f"{where} has no valid header")
        if offset + size > file.size:
            if file.before(file.size, len(COMMIT)) == COMMIT:
                return altered(f"{where} runs past the segment's last entry")
            return truncated(f"it ends inside {where}")
        if file.deep and file.crc32(offset + _CRC_SIZE, size - _CRC_SIZE) != crc:
            return file.unless_zeroed(altered(f"{where} fails its CRC"))
        offset, entries = offset + size, entries + 1
    proof = "the CRC is right in" if file.deep else "its length fits"
    return FormatCheck(f"{proof} its {count(entries, 'entry')}")


def _garbled(found: bytes, reason: str) -> FormatCheck:
    return FormatCheck(reason, Cause.ZERO_FILLED if is_zeros(found) else Cause.ALTERED)
