"""Defines one record of a manifest, as its text gives it."""

from __future__ import annotations

import os
from enum import StrEnum

from msgspec import Struct

from inspector.model.digest import UNKNOWN, Digest, respell

_HEX_DIGITS = frozenset("0123456789abcdefABCDEF")


class Spelling(StrEnum):
    GNU = "GNU lines"
    SHORT = "lines with a short or base64 hash first"
    SIZED = "lines with sizes"
    TAGGED = "BSD or OpenSSL lines"
    NAME_FIRST = "lines with the name first"
    SFV = "SFV"
    BARE = "bare hash"
    HASHDEEP = "hashdeep"
    RECORD = "wheel RECORD"
    CERTUTIL = "certutil output"
    POWERSHELL = "Get-FileHash output"
    GPG = "gpg --print-md output"


LOOSE = frozenset({Spelling.SHORT, Spelling.NAME_FIRST, Spelling.SFV})
"""Spellings that prose can have by chance, as "Release 20260301" has."""


class ManifestRecord(Struct, gc=False):
    spelling: Spelling
    name: str
    """The name with its escapes undone. A bare hash has none."""
    hex: str
    span: tuple[int, int]
    """Where in `raw` the hash is spelled."""
    algorithm: str = UNKNOWN
    """The algorithm that the record's own tag or column names."""
    size: int | None = None
    size_span: tuple[int, int] | None = None
    several: bool = False
    """It holds other hashes beside the strongest one, which is `hex`."""
    others: tuple[Digest, ...] = ()
    """The other hashes, where the manifest names their algorithms."""
    exact: bool = False
    """The writer escaped the name, so a backslash in it is a backslash."""
    problem: str = ""
    """A sentence on why it cannot be checked."""
    mtime: str = ""
    """The file's mtime in ISO 8601, with no zone."""
    heading: str = UNKNOWN
    """The algorithm that the nearest heading above it names."""
    raw: str = ""
    lines: tuple[int, ...] = ()
    """The numbers, from 1, of the lines that make up `raw`."""

    @property
    def file(self) -> str:
        """The name in the form that all records of one file share."""
        return os.path.normpath(self.name)

    @property
    def unmarked_name(self) -> str:
        """The name less its first letter, if that may be the mode mark of `shasum -U` or `-0`."""
        marked = self.raw.startswith((" U", " ^"), self.span[1])
        return self.name[1:] if marked and self.spelling is Spelling.GNU else ""

    def rewritten(self, new_hex: str, size: int | None) -> str:
        """`raw` with another hash and size, spelled as the old ones were."""
        changes = [(self.span, self._respelled(new_hex))]
        if self.size_span and size is not None:
            start, end = self.size_span
            padded = self.raw[start] == " "
            changes.append(((start, end), f" {size}".rjust(end - start) if padded else str(size)))
        text = self.raw
        for (start, end), new in sorted(changes, reverse=True):
            text = text[:start] + new + text[end:]
        return text

    def _respelled(self, new_hex: str) -> str:
        old = self.raw[self.span[0] : self.span[1]]
        if "".join(char for char in old if char in _HEX_DIGITS).lower() != self.hex:
            return str(respell(old, Digest(UNKNOWN, new_hex)))
        upper = old.isupper() or (old.isdigit() and self.spelling is Spelling.SFV)
        digits = iter(new_hex.upper() if upper else new_hex)
        return "".join(next(digits) if char in _HEX_DIGITS else char for char in old)
