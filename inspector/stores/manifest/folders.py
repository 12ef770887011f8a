"""Looks through folders for manifests, sidecars, and the remains of transfers."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator

from inspector.model.entry import Entry
from inspector.stores.common.listed_files import remains_in
from inspector.stores.manifest.naming import maybe_a_manifest
from inspector.stores.manifest.seen_paths import SeenPaths

_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
# The checksum files in these belong to another kind of store, not to the folder around them.
_OF_OTHER_TOOLS = frozenset({".m2", "archive-v0", "node_modules"})
_ENVIRONMENT = "pyvenv.cfg"


class Walk:
    """Yields the paths that are named like manifests, nearest first. Links are not entered."""

    def __init__(self, top: str, limit: float = float("inf")) -> None:
        self._top, self._limit = top, limit
        self.folders: set[str] = set()
        self.unreadable: dict[str, str] = {}
        self.finished = False
        self.siblings: frozenset[str] = frozenset()
        """The names in the folder of the path that was yielded last."""

    def __iter__(self) -> Iterator[str]:
        waiting, seen = deque([self._top]), 0
        while waiting:
            if seen > self._limit:
                return
            self.folders.add(folder := waiting.popleft())
            try:
                with os.scandir(folder) as listing:
                    items = sorted(
                        (item.name, item.is_dir(follow_symlinks=False)) for item in listing
                    )
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.unreadable[folder] = error.strerror or "it cannot be read"
                continue
            seen += len(items)
            self.siblings = frozenset(name for name, _ in items)
            if _ENVIRONMENT in self.siblings and folder != self._top:
                continue
            for name, is_folder in items:
                if is_folder and not (is_passed_over(name) or name in _OF_OTHER_TOOLS):
                    waiting.append(os.path.join(folder, name))
                elif not is_folder and maybe_a_manifest(name):
                    yield os.path.join(folder, name)
        self.finished = True


def is_passed_over(folder_name: str) -> bool:
    """Our own quarantine may lie beside a store, and holds the sidecars that were evicted."""
    ours = "cache-inspector-quarantine" in folder_name
    return ours or folder_name in _VERSION_CONTROL or folder_name == "lost+found"


def is_another_tools(top: str, part: str) -> bool:
    names = part.split("/")
    folders = (os.path.join(top, *names[:depth]) for depth in range(1, len(names)))
    in_environment = any(os.path.lexists(f"{folder}/{_ENVIRONMENT}") for folder in folders)
    return in_environment or not _OF_OTHER_TOOLS.isdisjoint(names)


def remains_of(root: str, folders: Iterable[str], listed: SeenPaths) -> Iterator[Entry]:
    """The temporary files of listed names: x.part, .x.tmp, x.4f2a.partial."""

    def ours(path: str) -> bool:
        folder, name = os.path.split(path)
        stem = name.rpartition(".")[0]
        stems = {stem, re.sub(r"\.[\w-]*\d[\w-]*$", "", stem)}
        stems |= {each.removeprefix(".") for each in stems}
        return path not in listed and any(os.path.join(folder, each) in listed for each in stems)

    return remains_in(root, (folder or "/" for folder in folders), ours)
