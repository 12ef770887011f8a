"""Changes what belongs to the whole process, as only a front end may: memory and signals."""

from __future__ import annotations

import gc
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from inspector.system.resources import calm_the_collector

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # These are glibc's parameters for mallopt.


def tune_for_commands() -> None:
    calm_the_collector()
    # Under `ulimit -v`, the threads' stacks and malloc arenas would use up the address space.
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        threading.stack_size(4 << 20)
        _tune_malloc({_M_ARENA_MAX: 2})


def tune_for_console() -> None:
    # The checker's thread would otherwise delay every key by 5 ms at each switch of threads.
    sys.setswitchinterval(0.0005)
    # A screen makes cycles all the time, and must not stall while a heap of them is collected.
    # Without the freeze, each full collection would walk all of Textual.
    gc.freeze()
    gc.set_threshold(5000, 10, 10)
    # Each short-lived thread's malloc arena would otherwise keep what its largest query took.
    _tune_malloc({_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 1 << 20})


def _tune_malloc(settings: dict[int, int]) -> None:
    from inspector.system.libc import LIBC

    if mallopt := getattr(LIBC, "mallopt", None):
        for name, value in settings.items():
            mallopt(name, value)


@contextmanager
def handling(signals: Iterable[int], handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Send these signals to `handler` for the length of the block."""
    before = {number: signal.signal(number, handler) for number in signals}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def noting(signals: Iterable[int]) -> Iterator[list[int]]:
    """Yield a list that these signals are added to as they arrive."""
    # An Event would deadlock: the handler may interrupt the very thread that holds its lock.
    received: list[int] = []
    with handling(signals, lambda number, _: received.append(number)):
        yield received


def not_ignored(signals: Iterable[int]) -> list[int]:
    """Leave out those that are ignored, as under nohup: the user wants the work to go on."""
    return [number for number in signals if signal.getsignal(number) != signal.SIG_IGN]
