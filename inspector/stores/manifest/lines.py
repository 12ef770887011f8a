"""Cuts the bytes of a manifest into lines, in constant memory."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator

from inspector.model.encoding import TextEncoding

LONGEST_LINE = 65_536
"""The limit in characters. A longer line is held only in part, and is never a record."""


def codec_declared_as(name: str) -> str | None:
    """The codec for text with no byte order mark that is declared to be in `name`, if known."""
    try:
        codec = codecs.lookup(name).name
        "a".encode(codec)  # some codecs, such as base64, are not for text
    except (LookupError, ValueError):
        return None
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-be", "utf-32": "utf-32-be"}.get(codec, codec)


def decoded(blocks: Iterable[bytes], encoding: TextEncoding) -> Iterator[str]:
    """The text of `blocks`. Bytes that make no character come out as NUL, which no record has."""
    decoder = codecs.getincrementaldecoder(encoding.codec)(encoding.errors)
    mark = encoding.bom
    try:
        for block in blocks:
            yield decoder.decode(block.removeprefix(mark))
            mark = b""
        yield decoder.decode(b"", final=True)
    except UnicodeError:
        yield "\0"


def separator_in(head: str) -> str:
    """What ends a line: LF (perhaps after a CR), a CR alone, or NUL."""
    first, nul, rest = head.partition("\0")
    # `sha256sum -z` writes single NULs; a crash leaves runs of them, after whole lines.
    starts = re.findall(r"(?m)^(?:[0-9a-f]{32}|[A-Z][\w-]+ \()", first) if nul else []
    if len(starts) == 1 and first.startswith(starts[0]) and not rest.startswith("\0"):
        return "\0"
    return "\r" if "\r" in head and "\n" not in head else "\n"


class Lines:
    """Yields lists of whole lines, and keeps as `tail` what follows the last line end."""

    def __init__(self, texts: Iterable[str], separator: str) -> None:
        self._texts, self._separator = texts, separator
        self.tail = ""

    def __iter__(self) -> Iterator[list[str]]:
        for text in self._texts:
            text = self.tail + text
            if self._separator == "\0" and (zeros := f"\0{text}".find("\0\0")) >= 0:
                # No writer doubles the NUL: a crash left these, and may have cut the last name.
                *lines, last = text[: max(zeros - 1, 0)].split("\0")
                self.tail = last + "\0\0"
                yield lines
                return
            lines = text.split(self._separator)
            self.tail = lines.pop()[: LONGEST_LINE + 2]
            if self._separator == "\n" and "\r" in text:
                lines = [line.rstrip("\r") for line in lines]
            yield lines
