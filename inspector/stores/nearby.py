"""Finds the cache that a person means by a path above it or inside it."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from inspector.model.entry import Trait
from inspector.model.errors import InspectorError
from inspector.stores.base import Store, StoreOptions
from inspector.stores.common.listed_files import is_inside
from inspector.stores.common.records import files_under
from inspector.stores.common.walk import Listing, list_folder, walk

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
    return any(re.fullmatch(_LIST, name) for name in list_folder(folder, limit=_NAMES).names)


def caches_near(path: str, recognise: Recogniser, *, anyhow: bool = False) -> list[Cache]:
    """The nearest cache that `path` lies in, or else the caches under it."""
    folder = path
    while (folder := os.path.dirname(folder)) != os.path.dirname(folder):
        if (kind := recognise(folder)) and _claims(kind, folder, path):
            return [(kind, folder)]
    return _caches_below(path, recognise, anyhow=anyhow) if os.path.isdir(path) else []


def _claims(kind: type[Store], folder: str, path: str) -> bool:
    """Whether the cache has entries or records at `path`. People keep other things there too."""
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
    below = files_under(path, {})
    files = list(islice(below, _FOLDERS)) if os.path.isdir(path) else [path]
    others = [file for file in files if not re.fullmatch(_NO_DOWNLOAD, os.path.basename(file))]
    return not others or any(store.part_touched_by(file) is not None for file in others)


def _caches_below(top: str, recognise: Recogniser, *, anyhow: bool) -> list[Cache]:
    """The caches under `top`. If it holds downloads too, those are meant, unless `anyhow`."""
    is_tools = re.fullmatch(_TOOL_FOLDERS, os.path.basename(top)) or os.path.isfile(f"{top}/HEAD")
    children = [f"{top}/{child}" for child in (_USUAL_CHILDREN if is_tools else [".git/lfs"])]
    if usual := [(kind, child) for child in children if (kind := recognise(child))]:
        return usual
    homes = (os.path.expanduser("~"), os.path.expanduser("~/.cache"), os.getenv("XDG_CACHE_HOME"))
    anyhow = anyhow or top in homes
    found: list[Cache] = []
    for listing in islice(walk(top, nearest_first=True, limit=_NAMES), _FOLDERS):
        if listing.folder and (kind := recognise(listing.path)):
            found.append((kind, listing.path))
            listing.folders.clear()
            continue
        is_hidden = re.search(r"(?:^|/)(?:\.|node_modules)", listing.folder)
        if not (anyhow or is_hidden) and _holds_downloads(listing):
            return []
        is_deepest = listing.folder.count("/") + 1 >= _DEPTH
        searched = (name for name in listing.folders if name not in (".git", "node_modules"))
        listing.folders = [] if is_deepest else [n for n in searched if "-quarantine" not in n]
    return found


def _holds_downloads(listing: Listing) -> bool:
    names = (name for name in listing.files if not re.fullmatch(_NO_DOWNLOAD, name))
    return any(os.path.isfile(f"{listing.path}/{name}") for name in names)
