"""Finds the caches on this machine. It only looks."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.stores.registry import standard_caches

SECONDS_TO_MEASURE = 1.0


@dataclass(frozen=True)
class Found:
    kind: str
    path: str
    size: int | None
    """Bytes, with hard links counted once. None if it could not be measured in time."""
    last_write: float | None
    """The newest mtime of its files. None if it has none, or could not be measured in time."""


def discover(seconds_each: float = SECONDS_TO_MEASURE) -> Iterator[Found]:
    """Each cache once, as soon as it has been measured for at most `seconds_each`."""
    for kind, path in standard_caches():
        yield Found(kind, path, *_measure(path, time.monotonic() + seconds_each))


def _measure(path: str, deadline: float) -> tuple[int | None, float | None]:
    size, newest, linked = 0, None, set()
    try:
        for facts in _facts_under(path):
            if time.monotonic() >= deadline:
                return None, None
            if not stat.S_ISREG(facts.st_mode) or (facts.st_dev, facts.st_ino) in linked:
                continue
            if facts.st_nlink > 1:
                linked.add((facts.st_dev, facts.st_ino))
            size, newest = size + facts.st_size, max(newest or 0.0, facts.st_mtime)
    except OSError:
        return None, None  # the size of a part would pass for that of the whole
    return size, newest


def _facts_under(top: str) -> Iterator[os.stat_result]:
    if not os.path.isdir(top):
        yield from (os.stat(path) for path in (top, f"{top}-wal") if os.path.exists(path))
        return
    waiting = [top]
    while waiting:
        try:
            listing = os.scandir(waiting.pop())
        except (FileNotFoundError, NotADirectoryError):
            continue  # its owner is at work
        with listing:
            for item in listing:
                try:
                    facts = item.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if stat.S_ISDIR(facts.st_mode):
                    waiting.append(item.path)
                yield facts
