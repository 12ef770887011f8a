"""Checks Parquet, PNG, PDF and SQLite files."""

from __future__ import annotations

import re

from inspector.content.formats.base import FileBytes, altered, little, truncated
from inspector.model.verdict import FormatCheck

_PDF_TAIL = 1 << 16
_PDF_END = re.compile(rb"startxref\s+(\d{1,20})\s+%%EOF\Z")
_PDF_TABLE = re.compile(rb"\s*(?:xref|\d+\s+\d+\s+obj)")
_PDF_OBJECT = re.compile(rb"\d\s+obj\b")
_PDF_LINEAR_LENGTH = re.compile(rb"/Linearized\s[^>]*?/L\s+(\d{1,20})\s")
_SQLITE_HEADER = 100
_SQLITE_WAL = 2


def check_parquet(file: FileBytes) -> FormatCheck | None:
    tail = file.before(file.size, 8)
    length = little(tail[:4])
    start = file.size - 8 - length
    if tail[4:] != b"PAR1" or start < 4 or not length:
        return file.unless_zeroed(truncated("the Parquet file has no footer"))
    # The data may hold the magic too. A footer opens with its version and ends with a stop byte.
    if file.read(start, 1) != b"\x15" or file.read(start + length - 1, 1) != b"\0":
        return None
    return FormatCheck("the Parquet file has its footer")


def check_png(file: FileBytes) -> FormatCheck | None:
    position, steps = 8, file.step_budget()
    while True:
        steps.spend()
        header = file.read(position, 8)
        length, kind = int.from_bytes(header[:4]), header[4:]
        end = position + 12 + length
        if len(header) == 8 and not kind.isalpha():
            return file.unless_zeroed(altered(f"the PNG has no chunk at byte {position:,}"))
        if end > file.size:
            return truncated("the PNG ends before its last chunk")
        # Viewers ignore a wrong CRC on an optional chunk, and editors do leave such.
        verify = file.deep and kind[:1].isupper()
        if verify and file.crc32(position + 4, 4 + length) != int.from_bytes(file.read(end - 4, 4)):
            return file.unless_zeroed(altered(f"the PNG chunk at byte {position:,} fails its CRC"))
        if kind == b"IEND":
            return FormatCheck("the PNG has its last chunk") if end == file.size else None
        position = end


def check_pdf(file: FileBytes) -> FormatCheck | None:
    linear = _PDF_LINEAR_LENGTH.search(file.read(0, 1024))
    tail = file.before(file.unpadded_size(), _PDF_TAIL)
    before, mark, after = tail.rpartition(b"%%EOF")
    # Each revision has an end mark, so objects after the last one begin a revision that is cut.
    if not mark or _PDF_OBJECT.search(after):
        return file.unless_zeroed(truncated("the PDF has no end mark"))
    end = _PDF_END.search(before[-64:] + mark)
    if not end or after.strip() or (linear and int(linear[1]) > file.size):
        return None
    if not _PDF_TABLE.match(file.read(int(end[1]), 64)) or file.ends_in_zeros():
        return None
    return FormatCheck("the PDF has its cross-reference table and its end mark")


def check_sqlite(file: FileBytes) -> FormatCheck | None:
    header = file.read(0, _SQLITE_HEADER)
    if len(header) < _SQLITE_HEADER:
        return truncated("it ends inside the SQLite header")
    page_size, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    page_size = 65_536 if page_size == 1 else page_size
    count_is_current = pages and header[24:28] == header[92:96]
    if not count_is_current or page_size < 512 or page_size.bit_count() != 1:
        return None
    due = pages * page_size
    if header[18] == _SQLITE_WAL and file.size < due and not file.size % page_size:
        return None  # the other pages may be in its write-ahead log
    return file.by_length(due, "SQLite header")
