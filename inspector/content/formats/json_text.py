"""Checks that JSON closes, by following only its brackets and quotes in bounded memory."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import accumulate

import msgspec

from inspector.content.formats.base import CHEAP_BYTES, FileBytes, UndecidedError, truncated
from inspector.model.encoding import sniff_encoding
from inspector.model.verdict import Cause, FormatCheck

_SPACE = b" \t\r\n"
_SCALARS = _SPACE + b",:+-.0123456789Ee" + b"truefalsenullNaNInfinity"
_DEPTH_CHANGE = bytes.maketrans(b"{[}]", b"\x01\x01\xff\xff")
_OPENS_LIKE_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_LINES = (".jsonl", ".ndjson")
_HOLE = bytes(16)
_PARSED_AT_ONCE = 32 << 20


def check(file: FileBytes) -> FormatCheck | None:
    if file.size > CHEAP_BYTES and not file.deep:
        return None  # a closing bracket at the end may be any value's
    if file.size <= _PARSED_AT_ONCE and file.ending not in _LINES and _is_valid(file):
        return FormatCheck("the JSON closes")
    scanner = _Scanner()
    for chunk in _as_utf8(file):
        text, hole, _ = chunk.partition(_HOLE)
        scanner.feed(text.rstrip(b"\0"))
        if hole and scanner.depth:
            return FormatCheck("the JSON breaks off into zeros", Cause.ZERO_FILLED)
        if b"\0" in chunk and not scanner.depth:
            return None
    if scanner.depth:
        return truncated("the JSON does not close")
    # With one value to a line, nothing shows how many lines there should be.
    if scanner.values != 1 or scanner.in_string or file.ending in _LINES:
        return None
    return FormatCheck("the JSON closes")


def check_unnamed(file: FileBytes, head: bytes) -> FormatCheck | None:
    """Under a name that does not promise JSON, it can be shown whole but never broken."""
    if file.ending or not _OPENS_LIKE_JSON.match(head):
        return None
    result = check(file)
    return None if result and result.cause else result


def _is_valid(file: FileBytes) -> bool:
    """A parser is many times faster than the scanner, but cannot say what is wrong."""
    data = file.read(0, file.size)
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return data[:64].lstrip(_SPACE)[:1] in (b"{", b"[")  # a cut number is a number too


def _as_utf8(file: FileBytes) -> Iterator[bytes]:
    encoding = sniff_encoding(file.read(0, 16))
    chunks = file.chunks(len(encoding.bom))
    if encoding.wide and encoding.bom:
        return map(str.encode, codecs.iterdecode(chunks, encoding.codec, "replace"))
    return chunks


class _Scanner:
    """Gives up at the first sign that the text is not plain JSON: a comment, a template."""

    def __init__(self) -> None:
        self.depth = self.values = 0
        self.in_string = False
        self._open_escape = b""

    def feed(self, chunk: bytes) -> None:
        chunk = (self._open_escape + chunk).replace(b"\\\\", b"_").replace(b'\\"', b"_")
        self._open_escape = b"\\" if chunk.endswith(b"\\") else b""
        pieces = chunk.split(b'"')
        first_outside, first_inside = (1, 0) if self.in_string else (0, 1)
        outside, inside = b"0".join(pieces[first_outside::2]), b"".join(pieces[first_inside::2])
        if len(pieces) % 2 == 0:  # an odd number of quotes
            self.in_string = not self.in_string
        brackets = outside.translate(None, _SCALARS)
        if b"\n" in inside or brackets.translate(None, b"{}[]"):
            raise UndecidedError
        if not self.depth and chunk.lstrip(_SPACE)[:1] not in b"{[":
            raise UndecidedError
        changes = memoryview(brackets.translate(_DEPTH_CHANGE)).cast("b")
        depths = list(accumulate(changes, initial=self.depth))
        self.values += depths[1:].count(0)
        self.depth = depths[-1]
        if min(depths) < 0 or (not self.depth and chunk.rstrip(_SPACE)[-1:] not in b"}]"):
            raise UndecidedError
