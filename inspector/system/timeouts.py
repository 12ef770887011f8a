"""Runs work that may hang for good in a thread that can be left behind."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue

_Errand = tuple[Callable[[], None], threading.Event]
_own = threading.local()


def run_aside(work: Callable[[], None]) -> threading.Event:
    """Start `work`, which must not raise. The event is set when it has ended.

    Each caller keeps its thread: a new one for each large file slowed hashing by a tenth.
    """
    runner: _Runner | None = getattr(_own, "runner", None)
    if runner is None or not runner.is_free:
        runner = _own.runner = _Runner()
    return runner.start(work)


class _Runner:
    """Its thread ends once it is dropped, as when its caller's thread ends."""

    def __init__(self) -> None:
        self._errands: SimpleQueue[_Errand | None] = SimpleQueue()
        self._pid, self._ended = os.getpid(), threading.Event()
        threading.Thread(target=_serve, args=(self._errands,), name="aside", daemon=True).start()
        weakref.finalize(self, self._errands.put, None)

    @property
    def is_free(self) -> bool:
        return self._ended.is_set() and self._pid == os.getpid()  # a fork copies no thread

    def start(self, work: Callable[[], None]) -> threading.Event:
        self._ended = threading.Event()
        self._errands.put((work, self._ended))
        return self._ended


def _serve(errands: SimpleQueue[_Errand | None]) -> None:
    for work, ended in iter(errands.get, None):
        work()
        ended.set()
