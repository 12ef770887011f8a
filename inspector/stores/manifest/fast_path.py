"""Reads ordinary records at once: a run of GNU or BSD lines, a sidecar, or a wheel's RECORD.

Whatever is not entirely ordinary is declined, and then read line by line.
"""

from __future__ import annotations

import os
import re
import unicodedata
from base64 import urlsafe_b64decode
from collections.abc import Sequence

from inspector.model.digest import SIZES, Digest
from inspector.model.entry import Entry, Trait
from inspector.model.file_names import as_file_name
from inspector.stores.common.records import read_or_empty
from inspector.stores.manifest.naming import SIGNATURE_SUFFIXES
from inspector.stores.manifest.record import ManifestRecord, Spelling
from inspector.system.files import open_regular

# A name with any of these may mean another path than it spells (see `Locator.find`).
# They are searched for in all the names at once, each of which stands between two NULs.
_ODD_PARTS = ("\\", "//", "/\0", " \0", "\0 ", "\0\0", "\0-\0", "\0stdin\0", '"\0', "'\0")
_ODD_DOTS = ("/./", "/../", "/.\0", "/..\0", "\0./", "\0../", "\0.\0", "\0..\0")
_ODD_CHARACTERS = ("\t", "\r", "\xa0", "\ufeff", "\u240a", "\u240d")

_SIDECAR = re.compile(r"(\w[\w .+,=@~-]*[\w+~-]|\w)\.(md5|sha1|sha256|sha512)(?:sum)?", re.ASCII)
_SIDECAR_LINE = re.compile(r"(([0-9a-fA-F]{32,128})(?: [ *]([ -~]+))?)\r?\n?")
_LONGEST_SIDECAR, _LONGEST_RECORD = 1024, 16 << 20
_WHEEL_ROW = (
    r'(?am)^(([^\0-\x20",\\\x7f-\U0010ffff](?:[ !#-+\--\[\]-~]*[!#-+\--\[\]-~])?),'
    r"(?:sha256=([\w-]{42}[AEIMQUYcgkosw048]),(\d{1,18})|,))\r?$"
)


def split_like(model: ManifestRecord, lines: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """The names and the lower-case hashes, if every line is written as `model` is."""
    width = len(model.hex)
    if model.spelling is Spelling.GNU:
        start = width + 2
        if not {line[width:start] for line in lines} <= {"  ", " *"}:
            return None
        names, hashes = [line[start:] for line in lines], [line[:width] for line in lines]
    elif model.spelling is Spelling.TAGGED and width and re.match(r"\w[^(]*\(", model.raw):
        opening = model.raw[: model.raw.index("(") + 1]
        closing = model.raw[model.raw.rindex(")") : model.span[0]]
        start, end = len(opening), -width - len(closing)
        if {(line[:start], line[end:-width]) for line in lines} != {(opening, closing)}:
            return None
        names, hashes = [line[start:end] for line in lines], [line[-width:] for line in lines]
    else:
        return None
    joined = "".join(hashes)
    try:
        lowered = bytes.fromhex(joined).hex()
    except ValueError:
        return None
    if len(lowered) != width * len(lines) or max(map(len, names)) > 4096:
        return None
    return names, hashes if lowered == joined else [each.lower() for each in hashes]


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


def plain_sidecar(root: str, part: str, siblings: frozenset[str]) -> Entry | None:
    """The entry of the sidecar at `part` under `root`. `siblings` are the names in its folder."""
    folder, slash, name = part.rpartition("/")
    named = _SIDECAR.fullmatch(name)
    if not named or not siblings.isdisjoint([name + suffix for suffix in SIGNATURE_SUFFIXES]):
        return None
    try:
        descriptor, status = open_regular(f"{root}/{part}")
        try:
            content = os.read(descriptor, _LONGEST_SIDECAR)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    target, algorithm = named.groups()
    line = _SIDECAR_LINE.fullmatch(content.decode("ascii", "replace"))
    if not line:
        return None
    raw, digits, listed_name = line.groups()
    if len(digits) != 2 * SIZES[algorithm] or listed_name not in (None, target):
        return None
    key = folder + slash + target
    return Entry(
        f"{part}:{target}",
        key,
        Digest(algorithm, digits.lower()),
        f"{root}/{key}",
        Trait.ONLY_COPY | Trait.DOWNLOAD,
        raw,
        part=part,
        listed_at=status.st_mtime,
    )


def plain_wheel_rows(path: str) -> list[tuple[str, Digest, int, str]] | None:
    """The name, hash, size and text of each row that has a hash."""
    text = read_or_empty(path, _LONGEST_RECORD).decode("latin-1")
    rows = re.findall(_WHEEL_ROW, text)
    if len(text) == _LONGEST_RECORD or not text.endswith("\n") or len(rows) != text.count("\n"):
        return None
    return [
        (name, Digest("sha256", urlsafe_b64decode(f"{digest}=").hex()), int(size), raw)
        for raw, name, digest, size in rows
        if digest
    ] or None
