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
