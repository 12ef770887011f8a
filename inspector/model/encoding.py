"""Tells from its first bytes how a text file was saved."""

from __future__ import annotations

import codecs
import sys
from dataclasses import dataclass

from inspector.model.text import as_utf8

_SNIFFED = 4096
# UTF-32LE first: its mark begins with that of UTF-16LE.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


@dataclass(frozen=True)
class TextEncoding:
    codec: str = "utf-8"
    """A Python codec that neither reads nor writes a byte order mark."""
    bom: bytes = b""

    @property
    def wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))

    @property
    def errors(self) -> str:
        """The error handler with which decoding and encoding again loses nothing."""
        return "surrogatepass" if self.wide else "surrogateescape"

    @property
    def label(self) -> str:
        """For people: "UTF-8", "UTF-16LE with a BOM"."""
        name = self.codec.upper().replace("-LE", "LE").replace("-BE", "BE")
        return f"{name} with a BOM" if self.bom else name

    def decode(self, content: bytes) -> str:
        """The text of a whole file, without its mark.

        Only UTF-16 and UTF-32 can raise `UnicodeDecodeError`, as when cut inside a character.
        """
        return content.removeprefix(self.bom).decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        """The bytes of a whole file, with its mark."""
        return self.bom + text.encode(self.codec, self.errors)


def sniff_encoding(head: bytes) -> TextEncoding:
    """Whatever is not UTF-16 or UTF-32 is taken for UTF-8, with stray bytes kept as they are."""
    for mark, codec in _MARKS:
        if head.startswith(mark):
            return TextEncoding(codec, mark)
    head = head[:_SNIFFED].rstrip(b"\0")  # a crash can leave a tail of zeros
    if b"\0" in head:
        # Files of hashes are mostly ASCII, so the high bytes of most characters are zero.
        for codec, width, low in (
            ("utf-32-le", 4, 0),
            ("utf-32-be", 4, 3),
            ("utf-16-le", 2, 0),
            ("utf-16-be", 2, 1),
        ):
            if _is_wide(head, width, low):
                return TextEncoding(codec)
    return TextEncoding()


def as_file_name(name: str) -> str:
    """`name`; or its UTF-8 bytes, where the locale (as C or Latin-1) cannot spell it."""
    codec = sys.getfilesystemencoding()
    try:
        name.encode(codec, "surrogateescape")
    except UnicodeEncodeError:
        return as_utf8(name).encode().decode(codec, "surrogateescape")
    return name


def _is_wide(head: bytes, width: int, low: int) -> bool:
    units = len(head) // width
    zeros = [head[place::width].count(0) for place in range(width)]
    low_zeros = zeros.pop(low)
    return units > 0 and low_zeros * 10 <= units and min(zeros) * 3 > units
