"""Parquet, PNG, PDF and SQLite."""

from __future__ import annotations

import re
import zlib

from inspector.content.formats.base import (
    FileBytes,
    altered,
    by_length,
    little,
    truncated,
    unless_zeroed,
)
from inspector.model.format_check import FormatCheck

_PDF_TAIL = 1 << 16
_PDF_END = re.compile(rb"startxref\s+(\d{1,20})\s+%%EOF\Z")
_PDF_TABLE = re.compile(rb"\s*(?:xref|\d+\s+\d+\s+obj)")
_PDF_OBJECT = re.compile(rb"\d\s+obj\b")
_PDF_LINEAR_LENGTH = re.compile(rb"/Linearized\s[^>]*?/L\s+(\d{1,20})\s")
_SQLITE_HEADER = 100
_SQLITE_WAL = 2


def check_parquet(subject: FileBytes) -> FormatCheck | None:
    tail = subject.before(subject.size, 8)
    length = little(tail[:4])
    start = subject.size - 8 - length
    if tail[4:] != b"PAR1" or start < 4 or not length:
        return unless_zeroed(subject, truncated("the Parquet file has no footer"))
    # The data may hold the magic too. A footer opens with its version and ends with a stop byte.
    if subject.read(start, 1) != b"\x15" or subject.read(start + length - 1, 1) != b"\0":
        return None
    return FormatCheck("the Parquet file has its footer")


def check_png(subject: FileBytes) -> FormatCheck | None:
    place, steps = 8, subject.steps()
    while True:
        steps.spend()
        header = subject.read(place, 8)
        length, kind = int.from_bytes(header[:4]), header[4:]
        end = place + 12 + length
        if len(header) == 8 and not kind.isalpha():
            return unless_zeroed(subject, altered(f"the PNG has no chunk at byte {place:,}"))
        if end > subject.size:
            return truncated("the PNG ends before its last chunk")
        # Viewers ignore a wrong CRC on an optional chunk, and editors do leave such.
        if subject.deep and kind[:1].isupper():
            crc = 0
            for chunk in subject.chunks(place + 4, 4 + length):
                crc = zlib.crc32(chunk, crc)
            if crc != int.from_bytes(subject.read(end - 4, 4)):
                broken = altered(f"the PNG chunk at byte {place:,} fails its CRC")
                return unless_zeroed(subject, broken)
        if kind == b"IEND":
            return FormatCheck("the PNG has its last chunk") if end == subject.size else None
        place = end


def check_pdf(subject: FileBytes) -> FormatCheck | None:
    linear = _PDF_LINEAR_LENGTH.search(subject.read(0, 1024))
    tail = subject.before(subject.unpadded_size(), _PDF_TAIL)
    before, mark, after = tail.rpartition(b"%%EOF")
    # Each revision has an end mark, so objects after the last one begin a revision that is cut.
    if not mark or _PDF_OBJECT.search(after):
        return unless_zeroed(subject, truncated("the PDF has no end mark"))
    end = _PDF_END.search(before[-64:] + mark)
    if not end or after.strip() or (linear and int(linear[1]) > subject.size):
        return None
    if not _PDF_TABLE.match(subject.read(int(end[1]), 64)) or subject.ends_in_zeros():
        return None
    return FormatCheck("the PDF has its cross-reference table and its end mark")


def check_sqlite(subject: FileBytes) -> FormatCheck | None:
    header = subject.read(0, _SQLITE_HEADER)
    if len(header) < _SQLITE_HEADER:
        return truncated("it ends inside the SQLite header")
    page_size, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    page_size = 65_536 if page_size == 1 else page_size
    count_is_current = pages and header[24:28] == header[92:96]
    if not count_is_current or page_size < 512 or page_size.bit_count() != 1:
        return None
    due = pages * page_size
    if header[18] == _SQLITE_WAL and subject.size < due and not subject.size % page_size:
        return None  # the other pages may be in its write-ahead log
    return by_length(subject, due, "SQLite header")
