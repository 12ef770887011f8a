"""Cheap guesses at which files are indexes."""

from __future__ import annotations

import os
import re
from itertools import islice

from inspector.model.encoding import decode_text
from inspector.system.files import open_regular
from inspector.system.sqlite.connect import MAGIC

_SUFFIXES = (
    ".json", ".jsonl", ".ndjson", ".jsonlines", ".csv", ".tsv", ".db", ".db3", ".sqlite",
    ".sqlite3", ".idx", ".index",
)  # fmt: skip
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".dill")
_INDEX_NAME = r"(?i)index|cache|sums|hash|digest|manifest|state|catalog|ledger|bitrot"
_NAMES_LISTED = 200_000


def head_of(path: str) -> bytes:
    try:
        descriptor, _ = open_regular(path)
        with open(descriptor, "rb") as file:
            return file.read(4096)
    except (OSError, ValueError):
        return b""


def is_pickle(path: str, head: bytes) -> bool:
    if head[:1] == b"\x80" and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        return True
    return head.startswith((b"(dp0\n", b"(lp0\n", b"}q\x00")) or (
        path.lower().endswith(_PICKLE_SUFFIXES) and not head.startswith((b"{", b"[", MAGIC))
    )


def may_be_index(path: str) -> bool:
    head = head_of(path)
    if path.lower().endswith(_SUFFIXES) or head.startswith(MAGIC) or is_pickle(path, head):
        return True
    text = decode_text(head)
    if text.lstrip().startswith(("{", "[", "// ", "/*")):
        return True
    if not text.strip("\0"):
        return is_named_as_index(path)
    return "\0" not in text.rstrip("\0") and any(mark in text for mark in ",;\t|")


def is_named_as_index(path: str) -> bool:
    return bool(re.search(_INDEX_NAME, os.path.basename(path)))


def candidates_in(folder: str) -> list[str]:
    """The files directly in `folder` that may be its index, the likeliest first."""
    try:
        with os.scandir(folder) as listing:
            paths = [
                item.path
                for item in islice(listing, _NAMES_LISTED)
                if _has_index_name(item.name) and item.is_file()
            ]
    except OSError:
        return []
    return sorted(paths, key=lambda path: (not is_named_as_index(path), path))


def _has_index_name(name: str) -> bool:
    lower = name.lower()
    if lower.endswith(_SUFFIXES):
        return not lower.startswith("._")
    if lower.endswith(_PICKLE_SUFFIXES):
        return is_named_as_index(name)
    return lower.lstrip("._") in ("index", "cache", "checksums", "hashes")
