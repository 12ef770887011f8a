"""Reads a run of ordinary GNU or BSD lines at once, with no Python call for each line.

Whatever is not entirely ordinary is declined, and then read line by line.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from inspector.model.file_names import as_file_name
from inspector.stores.manifest.record import ManifestRecord, Spelling

# A name with any of these may mean another path than it spells (see `Locator.find`).
# They are searched for in all the names at once, each of which stands between two NULs.
_ODD_PARTS = ("\\", "//", "/\0", " \0", "\0 ", "\0\0", "\0-\0", "\0stdin\0", '"\0', "'\0")
_ODD_DOTS = ("/./", "/../", "/.\0", "/..\0", "\0./", "\0../", "\0.\0", "\0..\0")
_ODD_CHARACTERS = ("\t", "\r", "\xa0", "\ufeff", "\u240a", "\u240d")


def split_like(model: ManifestRecord, lines: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The names and the lower-case hashes, if every line is written as `model` is."""
    width = len(model.hex)
    if model.spelling is Spelling.GNU:
        start = width + 2
        if not {line[width:start] for line in lines} <= {"  ", " *"}:
            return None
        names, hashes = [line[start:] for line in lines], [line[:width] for line in lines]
    else:
        opening = model.raw[: model.raw.index("(") + 1]
        closing = model.raw[model.raw.rindex(")") : model.span[0]]
        start, end = len(opening), -width - len(closing)
        if {(line[:start], line[end:-width]) for line in lines} != {(opening, closing)}:
            return None
        names, hashes = [line[start:end] for line in lines], [line[-width:] for line in lines]
    joined = "".join(hashes)
    try:
        lowered = bytes.fromhex(joined).hex()
    except ValueError:
        return None
    if len(lowered) != width * len(lines) or max(map(len, names)) > 4096:
        return None
    return names, hashes if lowered == joined else [each.lower() for each in hashes]


def can_be_a_model(record: ManifestRecord) -> bool:
    """Whether `split_like` can read other lines by the example of this one."""
    if record.spelling is Spelling.TAGGED:
        return bool(record.hex) and re.match(r"\w[^(]*\(", record.raw) is not None
    return record.spelling is Spelling.GNU


def locate(names: Sequence[str], root: str, *, bag: bool) -> tuple[list[str], list[str]] | None:
    """The paths, and the names as they are from `root`, which ends in a slash."""
    text = "\0" + "\0".join(names) + "\0"
    if text.count("\0") != len(names) + 1 or (bag and "%" in text):
        return None
    if "\0./" in text:
        if "\0.//" in text:
            return None
        text = text.replace("\0./", "\0")
    if any(odd in text for odd in (*_ODD_PARTS, *_ODD_CHARACTERS)):
        return None
    if ("/." in text or "\0." in text) and any(odd in text for odd in _ODD_DOTS):
        return None
    if not text.isascii() and not _has_one_spelling(text):
        return None
    if "\0/" in text:
        if text.count("\0/") != len(names):
            return None
        return text[1:-1].split("\0"), text.replace("\0" + root, "\0")[1:-1].split("\0")
    relative = text[1:-1].split("\0")
    return [root + name for name in relative], relative


def _has_one_spelling(text: str) -> bool:
    is_printable = text.replace("\0", "").isprintable()
    return is_printable and unicodedata.is_normalized("NFC", text) and as_file_name(text) == text
