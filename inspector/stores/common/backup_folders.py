"""Shared by the restic and Borg stores: reading folders that their owner changes meanwhile."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from inspector.model.errors import StoreError
from inspector.stores.common.records import read_small

is_id = re.compile(r"[0-9a-f]{64}").fullmatch

_GLANCE = 64


def names_in(folder: str) -> list[str]:
    """Sorted; none if the folder is gone. Raises `OSError` if it is there and cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def names_in_store(folder: str) -> list[str]:
    try:
        return names_in(folder)
    except OSError as error:
        raise StoreError(
            f"Cannot read {folder}: {error.strerror}.", hint="Run as its owner, or with sudo."
        ) from None


def some_id_folders(root: str) -> Iterator[str]:
    """Those among the first names in `root` that are named by a repository's id."""
    with suppress(OSError), os.scandir(root) as found:
        yield from [item.path for item in islice(found, _GLANCE) if is_id(item.name)]


def starts_with(path: str, start: bytes) -> bool:
    try:
        return read_small(path, len(start)) == start
    except OSError:
        return False


def user_cache_folder(tool: str) -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), tool)
