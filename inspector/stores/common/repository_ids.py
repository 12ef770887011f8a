"""restic and Borg keep each repository's cache in a folder that is named by the repository's id."""

from __future__ import annotations

import os
import re

from inspector.stores.common.walk import list_folder

ID = r"[0-9a-f]{64}"
is_id = re.compile(ID).fullmatch


def ids_in(folder: str, limit: int | None = None) -> list[str]:
    """The names in a folder that are ids. With a `limit`, only that many names are looked at."""
    return list(filter(is_id, list_folder(folder, limit=limit).names))


def user_cache_folder(tool: str) -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), tool)
