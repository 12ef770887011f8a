"""Guesses cheaply, from names and first bytes, which files may be an index."""

from __future__ import annotations

import os
import re

from inspector.model.encoding import decode_text
from inspector.stores.common.walk import list_folder
from inspector.system.files import head_of
from inspector.system.sqlite import MAGIC

_SUFFIXES = (
    ".json", ".jsonl", ".ndjson", ".jsonlines", ".csv", ".tsv", ".db", ".db3", ".sqlite",
    ".sqlite3", ".idx", ".index",
)  # fmt: skip
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".dill")
_INDEX_NAME = r"(?i)index|cache|sums|hash|digest|manifest|state|catalog|ledger|bitrot"
_NAMES_LISTED = 200_000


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
    listing = list_folder(folder, limit=_NAMES_LISTED)
    paths = [
        os.path.join(folder, name)
        for name in filter(_has_index_name, listing.files)
        if name not in listing.special
        and (name not in listing.links or os.path.isfile(os.path.join(folder, name)))
    ]
    return sorted(paths, key=lambda path: (not is_named_as_index(path), path))


def _has_index_name(name: str) -> bool:
    lower = name.lower()
    if lower.endswith(_SUFFIXES):
        return not lower.startswith("._")
    if lower.endswith(_PICKLE_SUFFIXES):
        return is_named_as_index(name)
    return lower.lstrip("._") in ("index", "cache", "checksums", "hashes")
