"""Walks the folders of a store in a fixed order, while its owner changes them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.model.errors import StoreError


@dataclass
class Listing:
    folder: str
    """From the store's folder, which is itself the empty name."""
    files: list[str]
    """Whatever is no folder. A link is never entered, so it is among these."""
    folders: list[str]
    """Take names out to keep a walk from entering them."""
    error: OSError | None = None


def list_folder(root: str, folder: str) -> Listing:
    """A folder that is gone is empty."""
    listing = Listing(folder, [], [])
    try:
        with os.scandir(os.path.join(root, folder)) as items:
            for item in items:
                is_folder = item.is_dir(follow_symlinks=False)
                (listing.folders if is_folder else listing.files).append(item.name)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        listing.error = error
    listing.files.sort()
    listing.folders.sort()
    return listing


def folders_under(root: str, top: str = "") -> Iterator[Listing]:
    waiting = [top]
    while waiting:
        listing = list_folder(root, waiting.pop())
        yield listing
        prefix = f"{listing.folder}/" if listing.folder else ""
        waiting += [prefix + name for name in reversed(listing.folders)]


def require_folder(root: str) -> None:
    """A store that is gone must not pass for an empty one."""
    try:
        os.scandir(root).close()
    except OSError as error:
        raise StoreError(
            f"Cannot read {root}: {error.strerror}.",
            hint="Check that its disk is mounted, and run as its owner or with sudo.",
        ) from None
