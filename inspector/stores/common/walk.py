"""Lists and walks the folders of a store in a fixed order, while its owner changes them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from inspector.model.errors import StoreError

GONE = (FileNotFoundError, NotADirectoryError)
"""The errors that mean that a path is not there."""
OTHER_TOOLS_FOLDERS = frozenset({".m2", "archive-v0", "node_modules"})
"""The checksum files in these belong to another kind of store, not to the folder around them."""
VENV_MARKER = "pyvenv.cfg"
_NEVER_A_CACHE = frozenset({".git", ".hg", ".svn", "lost+found"})


@dataclass
class Listing:
    """What one folder held. A folder that is gone is empty, and has no `error`."""

    folder: str
    """Its path from the root of the walk, which is itself the empty name."""
    path: str
    files: list[str] = field(default_factory=list)
    """The sorted names of all that is no folder. Links are among them, and are never entered."""
    folders: list[str] = field(default_factory=list)
    """The sorted names of its folders. Take names out to keep a walk from entering them."""
    links: set[str] = field(default_factory=set)
    special: set[str] = field(default_factory=set)
    """Those of `files` that are pipes, sockets or devices."""
    error: OSError | None = None

    @property
    def names(self) -> list[str]:
        return sorted(self.files + self.folders)

    def relative(self, name: str) -> str:
        """The path of one of its names, from the root of the walk."""
        return f"{self.folder}/{name}" if self.folder else name


def list_folder(root: str, folder: str = "", *, limit: int | None = None) -> Listing:
    """List `folder` under `root`. With a `limit`, read only that many names, whichever come."""
    listing = Listing(folder, os.path.join(root, folder) if folder else root)
    try:
        with os.scandir(listing.path) as items:
            for item in islice(items, limit):
                if item.is_dir(follow_symlinks=False):
                    listing.folders.append(item.name)
                    continue
                listing.files.append(item.name)
                if not item.is_file(follow_symlinks=False):
                    (listing.links if item.is_symlink() else listing.special).add(item.name)
    except GONE:
        pass
    except OSError as error:
        listing.error = error
    listing.files.sort()
    listing.folders.sort()
    return listing


def walk(
    root: str, top: str = "", *, nearest_first: bool = False, limit: int | None = None
) -> Iterator[Listing]:
    """List `top` and every folder below it, depth first unless `nearest_first`."""
    waiting = deque([top])
    while waiting:
        listing = list_folder(root, waiting.popleft(), limit=limit)
        yield listing
        below = [listing.relative(name) for name in listing.folders]
        if nearest_first:
            waiting.extend(below)
        else:
            waiting.extendleft(reversed(below))


def require_folder(root: str) -> None:
    """Raise `StoreError` if it cannot be listed: a store that is gone must not look empty."""
    try:
        os.scandir(root).close()
    except OSError as error:
        raise StoreError(
            f"Cannot read {root}: {error.strerror}.",
            hint="Check that its disk is mounted, and run as its owner or with sudo.",
        ) from None


def is_passed_over(folder_name: str) -> bool:
    """Whether a folder belongs to version control, to fsck or to our own quarantine."""
    # The quarantine may lie beside a store, and holds the sidecars that were evicted.
    return folder_name in _NEVER_A_CACHE or "cache-inspector-quarantine" in folder_name


def is_another_tools(top: str, relative: str) -> bool:
    """Whether a path below `top` lies in a virtual environment or a package manager's folder."""
    names = relative.split("/")
    folders = (os.path.join(top, *names[:depth]) for depth in range(1, len(names)))
    in_environment = any(os.path.lexists(f"{folder}/{VENV_MARKER}") for folder in folders)
    return in_environment or not OTHER_TOOLS_FOLDERS.isdisjoint(names)
