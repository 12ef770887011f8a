"""Names the files in a cache's folder. docs/reference/verified-cache-format.md is the contract."""

from __future__ import annotations

import os

INDEX = "verified-cache.db"
TEMPORARY = "tmp"
PART = ".part"


def index_path(root: str) -> str:
    return os.path.join(root, INDEX)


def object_path(root: str, blake3: str) -> str:
    return f"{root}/objects/{blake3[:2]}/{blake3}"


def part_path(root: str, transfer: int) -> str:
    return f"{root}/{TEMPORARY}/{transfer}{PART}"


def parts(root: str) -> list[int]:
    """The transfers that have a temporary file."""
    try:
        names = os.listdir(os.path.join(root, TEMPORARY))
    except FileNotFoundError:
        return []
    stems = (name.removesuffix(PART) for name in names if name.endswith(PART))
    return sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())
