"""Chooses the check. Content decides; the name counts only where the content says nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from inspector.content.formats import (
    archives,
    borg_segment,
    compressed,
    documents,
    error_pages,
    extensions,
    json_text,
    tar,
    tensors,
    xml_text,
    zips,
)
from inspector.content.formats.base import (
    CHEAP_BYTES,
    HEAD,
    FileBytes,
    UndecidedError,
    is_zeros,
    truncated,
)
from inspector.model.format_check import FormatCheck
from inspector.model.verdict import Cause


class _Format(NamedTuple):
    check: Callable[[FileBytes], FormatCheck | None]
    magic: bytes
    """Enough when the name promises the format."""
    signature: bytes
    """A pattern that is enough under any name: neither text nor random bytes will match it."""


_FORMATS = {
    "zip": _Format(zips.check, b"PK\3\4", rb"PK\x03\x04.[\0-\x14]|PK\x05\x06\0\0\0\0"),
    "gzip": _Format(
        compressed.check_gzip, b"\x1f\x8b", rb"\x1f\x8b\x08[\0-\x1f].{4}[\0\2\4][\0-\x13\xff]"
    ),
    "xz": _Format(compressed.check_xz, b"\xfd7zXZ\0", rb"\xfd7zXZ\0"),
    "bzip2": _Format(compressed.check_bzip2, b"BZh", rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    "zstd": _Format(
        compressed.check_zstd,
        b"\x28\xb5\x2f\xfd",
        rb"\(\xb5/\xfd|P\*M\x18\x04\0\0\0.{4}\(\xb5/\xfd",
    ),
    "safetensors": _Format(
        tensors.check_safetensors,
        b"",
        rb'.{4}\0{4}\{"(?:__metadata__"|[^"]*": ?\{"(?:dtype|shape|data_offsets)")',
    ),
    "GGUF": _Format(tensors.check_gguf, b"GGUF", rb"GGUF[\2\3]\0\0\0"),
    "Parquet": _Format(documents.check_parquet, b"PAR1", rb"PAR1\x15[\0\2\4\6]\x15"),
    "PNG": _Format(documents.check_png, b"\x89PNG\r\n\x1a\n", rb"\x89PNG\r\n\x1a\n"),
    "PDF": _Format(documents.check_pdf, b"%PDF-", rb"%PDF-[12]\.\d\s"),
    "SQLite": _Format(documents.check_sqlite, b"SQLite format 3\0", rb"SQLite format 3\0"),
    "ar": _Format(archives.check_ar, b"!<arch>\n", rb"!<arch>\n"),
    "7z": _Format(archives.check_7z, b"7z\xbc\xaf\x27\x1c", rb"7z\xbc\xaf'\x1c"),
}
_KINDS = list(_FORMATS)
_SIGNATURES = re.compile(b"|".join(b"(%b)" % f.signature for f in _FORMATS.values()), re.DOTALL)
_EMPTY_TAR = 10_240


def inspect(stream: BinaryIO, name: str, size: int, deep: bool) -> FormatCheck | None:
    base = extensions.base_name(name)
    subject = FileBytes(stream, size, deep, extensions.ending_of(base))
    promise = extensions.FORMAT_OF.get(subject.ending)
    try:
        shape = _by_content(subject, base, promise)
    except UndecidedError:
        return None
    is_in_pieces = shape and shape.cause is not Cause.ERROR_PAGE and extensions.is_piece(base)
    return None if is_in_pieces else shape


def has_format(head: bytes, name: str) -> bool:
    """Whether the name or the first bytes announce a format that could show the rest broken."""
    promise = extensions.FORMAT_OF.get(extensions.ending_of(extensions.base_name(name)))
    return bool(promise or tar.begins(head) or _SIGNATURES.match(head))


def missing_signature(head: bytes, name: str, *, whole: bool) -> str | None:
    """The format that the name promises, if the bytes do not begin as that format does."""
    ending = extensions.ending_of(extensions.base_name(name))
    promise = extensions.FORMAT_OF.get(ending, "")
    if promise not in _FORMATS or ending in extensions.MAY_BE_OTHER:
        return None
    if promise == "zip" and whole and not tar.begins(head) and not _SIGNATURES.match(head):
        return None  # a program may come before a zip
    known = _FORMATS[promise]
    begins = head.startswith(known.magic) or re.match(known.signature, head, re.DOTALL)
    return None if begins else promise


def _by_content(subject: FileBytes, base: str, promise: str | None) -> FormatCheck | None:
    if subject.ending == borg_segment.ENDING:
        return borg_segment.check(subject)
    if not subject.size:
        if promise and subject.ending not in extensions.MAY_BE_EMPTY:
            return FormatCheck(f"it is empty, which no {subject.ending} file is", Cause.EMPTY)
        return None
    head = subject.read(0, HEAD)
    # First, because a tar archive begins with a file's name, which could be any magic.
    if tar.begins(head, promised=promise == "tar"):
        return tar.check(subject)
    if found := _SIGNATURES.match(head):
        kind = _KINDS[(found.lastindex or 0) - 1]
        subject.promised = kind == promise
        return _FORMATS[kind].check(subject)
    if base and (page := error_pages.error_page(head, base)):
        return FormatCheck(page, Cause.ERROR_PAGE)
    if promise:
        subject.promised = True
        return _by_name(subject, head, promise)
    if subject.ending == ".xml" and xml_text.is_declared(head):
        return xml_text.check(subject)
    return json_text.check_unnamed(subject, head)


def _by_name(subject: FileBytes, head: bytes, promise: str) -> FormatCheck | None:
    if _is_all_zeros(subject, head):
        if promise == "tar" and subject.size <= _EMPTY_TAR:
            return None
        return FormatCheck(f"it holds zeros where {promise} data should be", Cause.ZERO_FILLED)
    if promise == "JSON":
        return json_text.check(subject)
    if promise == "XML":
        return xml_text.check(subject)
    if known := _FORMATS.get(promise):
        if len(head) < len(known.magic) and known.magic.startswith(head):
            return truncated(f"it ends inside the {promise} header")
        if head.startswith(known.magic) or promise == "zip":  # a program may come before a zip
            return known.check(subject)
    return None


def _is_all_zeros(subject: FileBytes, head: bytes) -> bool:
    # The head alone will not do: a disk image that a client decompressed begins with zeros.
    return (
        is_zeros(head)
        and is_zeros(subject.before(subject.size, HEAD))
        and all(map(is_zeros, subject.chunks(0, None if subject.deep else CHEAP_BYTES)))
    )
