"""Finds the caches on this machine. It only looks."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from inspector.stores.common.walk import walk
from inspector.stores.registry import standard_caches


@dataclass(frozen=True)
class Found:
    kind: str
    path: str
    size: int | None
    """Hard links count once. It is None if the cache could not be measured in time."""
    last_write: float | None
    """This is the newest mtime of its files, if it has any and could be measured in time."""


def discover(seconds_each: float = 1.0) -> Iterator[Found]:
    """Yield each cache once, as soon as it has been measured for at most `seconds_each`."""
    for kind, path in standard_caches():
        yield Found(kind, path, *_measure(path, time.monotonic() + seconds_each))


def _measure(path: str, deadline: float) -> tuple[int | None, float | None]:
    size, newest, linked = 0, None, set()
    try:
        for status in _statuses_under(path):
            if time.monotonic() >= deadline:
                return None, None
            if not stat.S_ISREG(status.st_mode) or (status.st_dev, status.st_ino) in linked:
                continue
            if status.st_nlink > 1:
                linked.add((status.st_dev, status.st_ino))
            size, newest = size + status.st_size, max(newest or 0.0, status.st_mtime)
    except OSError:
        return None, None  # the size of a part would pass for that of the whole
    return size, newest


def _statuses_under(top: str) -> Iterator[os.stat_result]:
    if not os.path.isdir(top):
        yield from (os.stat(path) for path in (top, f"{top}-wal") if os.path.exists(path))
        return
    for listing in walk(top):
        if listing.error:
            raise listing.error
        for name in listing.names:
            with suppress(FileNotFoundError):  # the cache's owner is at work
                yield os.lstat(os.path.join(listing.path, name))
