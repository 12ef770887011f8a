"""Reads text files as people save them, and writes them back in the same encoding."""

from __future__ import annotations

import codecs
import io
import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from gzip import GzipFile

_ZEROED_START = re.compile(rb"(?s).?\0{4}|\0+[^\0]{8}")
"""The damage that a crash or a rotated log leaves. It says nothing about the encoding."""
DEEPEST = 100
# The reader's memory grows with the square of the number of parts in a dotted key.
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}"""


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
    def lenient_errors(self) -> str:
        """The error handler that loses the least without ever raising."""
        return "replace" if self.wide else "surrogateescape"

    @property
    def label(self) -> str:
        """Its name for people, such as "UTF-8" or "UTF-16LE with a BOM"."""
        name = self.codec.upper().replace("-LE", "LE").replace("-BE", "BE")
        return f"{name} with a BOM" if self.bom else name

    def decode(self, content: bytes, errors: str = "") -> str:
        """The text without its mark. By default, a cut UTF-16 or UTF-32 character is an error."""
        return content.removeprefix(self.bom).decode(self.codec, errors or self.errors)

    def encode(self, text: str) -> bytes:
        """The bytes of a whole file, with its mark."""
        return self.bom + text.encode(self.codec, self.errors)

    def stream(
        self, file: io.BufferedReader | GzipFile, errors: str = "", newline: str | None = None
    ) -> TextIO:
        """The text of a file that stands at its start. Reading it never raises `UnicodeError`."""
        file.read(len(self.bom))
        return io.TextIOWrapper(file, self.codec, errors or self.lenient_errors, newline)


def sniff_encoding(head: bytes, default: str = "utf-8") -> TextEncoding:
    """The encoding that a file's first bytes show. If they show none, it is the codec `default`."""
    codec: str = "utf-8" if _ZEROED_START.match(head) else json.detect_encoding(head)
    # An edit writes the same mark and byte order back, and these codecs' names give neither.
    if codec == "utf-8-sig":
        return TextEncoding("utf-8", head[:3])
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if head[0] == 0xFF else "-be"
        return TextEncoding(codec, "\ufeff".encode(codec))
    return TextEncoding(default if codec == "utf-8" else codec)


def codec_declared_as(name: str) -> str | None:
    """The codec for text with no byte order mark that is declared to be in `name`, if known."""
    try:
        codec = codecs.lookup(name).name
        "a".encode(codec)  # some codecs, such as base64, are not for text
    except (LookupError, ValueError):
        return None
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-be", "utf-32": "utf-32-be"}.get(codec, codec)


def decode_text(content: bytes, errors: str = "") -> str:
    """The text of a file, or of its start. Stray bytes are kept, unless `errors` says otherwise."""
    encoding = sniff_encoding(content)
    return encoding.decode(content, errors or encoding.lenient_errors)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError`, and `RecursionError` where it is nested too deeply."""
    import tomllib

    if re.search(_LONG_KEY, text):
        raise RecursionError
    return tomllib.loads(re.sub(r"\r+\n?", "\n", text.rstrip("\x1a\0")))
