"""Reads files while checking their hash."""

from __future__ import annotations

import os
from collections.abc import Callable

from inspector.content.hashing import CHUNK, OWN_ALGORITHM, new_hasher
from inspector.system.files import open_regular


def blake3_of(path: str, sink: Callable[[bytes], object] | None = None) -> str:
    """The hash of the very bytes that `sink` was given."""
    hasher = new_hasher(OWN_ALGORITHM)
    descriptor, _ = open_regular(path)
    try:
        while chunk := os.read(descriptor, CHUNK):
            hasher.update(chunk)
            if sink:
                sink(chunk)
    finally:
        os.close(descriptor)
    return hasher.hexdigest()


def sync_and_forget(descriptor: int) -> None:
    """Sync, and drop the pages from memory where that can be done, so a read asks the disk."""
    os.fsync(descriptor)
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
