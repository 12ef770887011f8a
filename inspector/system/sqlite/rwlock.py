"""Keeps this process's readers of a database apart from its own writing to it.

SQLite keeps its locks and its map of the WAL for a whole process. So a reader in another thread
would make the writer read-only, or drop the writer's locks by closing the file.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_WAIT_SECONDS = 30.0

_changed = threading.Condition()
_readers: list[int] = []
_writers: list[int] = []


@contextmanager
def turn_to_read() -> Iterator[None]:
    me = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: not _writers or me in _writers or me in _readers)
        _readers.append(me)
    try:
        yield
    finally:
        _leave(_readers, me)


@contextmanager
def turn_to_write() -> Iterator[None]:
    """A reader that hangs is waited for only so long."""
    me = threading.get_ident()
    try:
        with _changed:
            _writers.append(me)
            _changed.wait_for(lambda: set(_readers) <= {me}, _WAIT_SECONDS)
        yield
    finally:
        _leave(_writers, me)


def _leave(holders: list[int], holder: int) -> None:
    with _changed:
        if holder in holders:
            holders.remove(holder)
        _changed.notify_all()


def _forget_other_threads() -> None:
    global _changed
    _changed = threading.Condition()
    _readers.clear()
    _writers.clear()


os.register_at_fork(after_in_child=_forget_other_threads)
