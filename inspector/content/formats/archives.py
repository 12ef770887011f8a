"""Checks ar archives, Debian packages and 7z archives."""

from __future__ import annotations

import zlib

from inspector.content.formats import compressed
from inspector.content.formats.base import (
    CHEAP_BYTES,
    FileBytes,
    altered,
    is_zeros,
    little,
    truncated,
)
from inspector.model.verdict import FormatCheck

_AR_MAGIC, _AR_HEADER = 8, 60
_7Z_HEADER = 32
_DEB_CODECS = {b"tar.gz": "gzip", b"tar.xz": "xz", b"tar.bz2": "bzip2", b"tar.zst": "zstd"}


def check_ar(file: FileBytes) -> FormatCheck | None:
    is_deb = file.read(_AR_MAGIC, 13) == b"debian-binary"
    what = "Debian package" if is_deb else "ar archive"
    position, steps, has_data = _AR_MAGIC, file.step_budget(), False
    while header := file.read(position, _AR_HEADER):
        steps.spend()
        if len(header) < _AR_HEADER:
            return truncated(f"the {what} ends inside a header")
        name, digits = header[:16].rstrip(b" /"), header[48:58].strip()
        if not digits.isdigit() or not header.endswith(b"`\n"):
            broken = altered(f"the {what} has a corrupt header at byte {position:,}")
            return file.unless_zeroed(broken)
        start, size = position + _AR_HEADER, int(digits)
        if start + size > file.size:
            return truncated(f"the {what} ends inside a member")
        if is_deb and file.deep and (codec := _DEB_CODECS.get(name.partition(b".")[2])):
            inner = compressed.check(codec, file.part(start, size))
            if inner and inner.cause:
                return FormatCheck(f"in the {what}, {inner.reason}", inner.cause)
        has_data = has_data or name.startswith(b"data.tar")
        position = start + size + size % 2
    if (is_deb or file.promised) and not has_data:
        return truncated("the Debian package ends before its data")
    if position != file.size or position == _AR_MAGIC or file.ends_in_zeros():
        return None
    return FormatCheck(f"the {what} ends with its last member")


def check_7z(file: FileBytes) -> FormatCheck | None:
    header = file.read(0, _7Z_HEADER)
    if len(header) < _7Z_HEADER:
        return truncated("it ends inside the 7z header")
    if is_zeros(header[8:]):  # the writer fills this in last
        return truncated("the 7z archive was never finished")
    if zlib.crc32(header[12:]) != little(header[8:12]):
        return altered("the 7z header fails its CRC")
    start, length = _7Z_HEADER + little(header[12:20]), little(header[20:28])
    may_read = start + length <= file.size and (file.deep or length <= CHEAP_BYTES)
    if may_read and file.crc32(start, length) != little(header[28:]):
        return file.unless_zeroed(altered("the 7z directory fails its CRC"))
    return file.by_length(start + length, "7z header")
