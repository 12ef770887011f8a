"""ar (with Debian packages) and 7z."""

from __future__ import annotations

import zlib

from inspector.content.formats import compressed
from inspector.content.formats.base import (
    CHEAP_BYTES,
    FileBytes,
    altered,
    by_length,
    is_zeros,
    little,
    truncated,
    unless_zeroed,
)
from inspector.model.format_check import FormatCheck

_AR_MAGIC, _AR_HEADER = 8, 60
_7Z_HEADER = 32
_DEB_MEMBERS = {
    b"tar.gz": compressed.check_gzip,
    b"tar.xz": compressed.check_xz,
    b"tar.bz2": compressed.check_bzip2,
    b"tar.zst": compressed.check_zstd,
}


def check_ar(subject: FileBytes) -> FormatCheck | None:
    is_deb = subject.read(_AR_MAGIC, 13) == b"debian-binary"
    what = "Debian package" if is_deb else "ar archive"
    place, steps, has_data = _AR_MAGIC, subject.steps(), False
    while header := subject.read(place, _AR_HEADER):
        steps.spend()
        if len(header) < _AR_HEADER:
            return truncated(f"the {what} ends inside a header")
        name, digits = header[:16].rstrip(b" /"), header[48:58].strip()
        if not digits.isdigit() or not header.endswith(b"`\n"):
            broken = altered(f"the {what} has a corrupt header at byte {place:,}")
            return unless_zeroed(subject, broken)
        start, size = place + _AR_HEADER, int(digits)
        if start + size > subject.size:
            return truncated(f"the {what} ends inside a member")
        check = _DEB_MEMBERS.get(name.partition(b".")[2]) if is_deb else None
        if check and subject.deep and (shape := check(subject.part(start, size))) and shape.cause:
            return FormatCheck(f"in the {what}, {shape.reason}", shape.cause)
        has_data |= name.startswith(b"data.tar")
        place = start + size + size % 2
    if (is_deb or subject.promised) and not has_data:
        return truncated("the Debian package ends before its data")
    if place != subject.size or place == _AR_MAGIC or subject.ends_in_zeros():
        return None
    return FormatCheck(f"the {what} ends with its last member")


def check_7z(subject: FileBytes) -> FormatCheck | None:
    header = subject.read(0, _7Z_HEADER)
    if len(header) < _7Z_HEADER:
        return truncated("it ends inside the 7z header")
    if is_zeros(header[8:]):  # the writer fills this in last
        return truncated("the 7z archive was never finished")
    if zlib.crc32(header[12:]) != little(header[8:12]):
        return altered("the 7z header fails its CRC")
    start, length = _7Z_HEADER + little(header[12:20]), little(header[20:28])
    if start + length <= subject.size and (subject.deep or length <= CHEAP_BYTES):
        crc = 0
        for chunk in subject.chunks(start, length):
            crc = zlib.crc32(chunk, crc)
        if crc != little(header[28:]):
            return unless_zeroed(subject, altered("the 7z directory fails its CRC"))
    return by_length(subject, start + length, "7z header")
