"""Finds the cache that a person means by a path above it or inside it."""

from __future__ import annotations

import os
import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from inspector.model.entry import Trait
from inspector.model.errors import InspectorError
from inspector.stores.base import Store, StoreOptions
from inspector.stores.common.listed_files import is_inside

Recogniser = Callable[[str], type[Store] | None]
Cache = tuple[type[Store], str]

_SECONDS_TO_CLAIM = 3.0
_DEPTH, _FOLDERS, _NAMES = 5, 400, 2000
# Where a tool's own folder keeps its cache, whatever else lies there.
_USUAL_CHILDREN = (
    ".git/lfs", "lfs", "_cacache", "hub", "repository", "models", "caches/modules-2/files-2.1",
)  # fmt: skip
_TOOL_FOLDERS = r".*\.git|\.m2|\.npm|\.ollama|\.gradle|huggingface"
_LIST = (
    r"(?i)\w*sums(?:\.txt)?"
    r"|[\w.-]*(?:index|cache|sums|hashes|digests|manifest)\.(?:jsonl?|ndjson|[ct]sv|db|sqlite3?)"
)
_NO_DOWNLOAD = (
    r"(?i)\..*|(?:readme|license|notice|makefile|dockerfile|cachedir|package|requirements).*"
    r"|.*\.(?:md|rst|log|lock|toml|ya?ml|ini|cfg|conf|py[ci]?|sh|[cm]?[jt]s|java|go|rs)"
)


def holds_a_list(folder: str) -> bool:
    """Whether a manifest or an index lies directly in it, going by the names alone."""
    with suppress(OSError), os.scandir(folder) as listing:
        return any(re.fullmatch(_LIST, item.name) for item in islice(listing, _NAMES))
    return False


def cache_around(path: str, recognise: Recogniser) -> Cache | None:
    """The nearest cache above `path` that has entries there, or whose own folders hold it."""
    folder = path
    while (folder := os.path.dirname(folder)) != os.path.dirname(folder):
        if (kind := recognise(folder)) and _claims(kind, folder, path):
            return kind, folder
    return None


def _claims(kind: type[Store], folder: str, path: str) -> bool:
    """Lying under a cache's folder is not enough: people keep other things there."""
    deadline = time.monotonic() + _SECONDS_TO_CLAIM
    with suppress(InspectorError, OSError):
        store = kind(folder, StoreOptions())
        if not any(is_inside(path, own) for own in store.info.folders):
            return False
        for entry in store.entries():
            if entry.path and is_inside(entry.path, path) and not entry.traits & Trait.OBSERVED:
                return True
            if time.monotonic() > deadline:
                break
        return _is_bookkeeping(store, path)
    return False


def _is_bookkeeping(store: Store, path: str) -> bool:
    """Whether it holds the store's records, links or locks, or nothing else of interest."""
    if re.match(r"[\w-]+-v\d+(?:/|$)", os.path.relpath(path, store.path)):
        return True
    below = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    files = list(islice(below, _FOLDERS)) if os.path.isdir(path) else [path]
    others = [file for file in files if not re.fullmatch(_NO_DOWNLOAD, os.path.basename(file))]
    return not others or any(store.part_touched_by(file) is not None for file in others)


def caches_below(top: str, recognise: Recogniser, *, anyhow: bool) -> list[Cache]:
    """Those under `top`. None if it has files of its own, which are then meant, unless `anyhow`."""
    is_tools = re.fullmatch(_TOOL_FOLDERS, os.path.basename(top)) or os.path.isfile(f"{top}/HEAD")
    children = [f"{top}/{child}" for child in _USUAL_CHILDREN[: None if is_tools else 1]]
    if usual := [(kind, child) for child in children if (kind := recognise(child))]:
        return usual
    homes = (os.path.expanduser("~"), os.path.expanduser("~/.cache"), os.getenv("XDG_CACHE_HOME"))
    anyhow = anyhow or top in homes
    found: list[Cache] = []
    waiting = deque([(top, 0)])
    for _ in range(_FOLDERS):
        if not waiting:
            break
        folder, depth = waiting.popleft()
        if depth and (kind := recognise(folder)):
            found.append((kind, folder))
            continue
        with suppress(OSError), os.scandir(folder) as listing:
            items = sorted(islice(listing, _NAMES), key=lambda item: item.name)
            hidden = "/." in folder[len(top) :] or "/node_modules" in folder[len(top) :]
            if not (anyhow or hidden) and any(map(_may_be_a_download, items)):
                return []
            folders = [item for item in items if item.is_dir(follow_symlinks=False)]
            waiting += [(i.path, depth + 1) for i in folders if depth < _DEPTH and _is_searched(i)]
    return found


def _may_be_a_download(item: os.DirEntry[str]) -> bool:
    return item.is_file() and not re.fullmatch(_NO_DOWNLOAD, item.name)


def _is_searched(item: os.DirEntry[str]) -> bool:
    return item.name not in (".git", "node_modules") and "-quarantine" not in item.name
