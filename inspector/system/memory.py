"""Python's own memory management."""

import gc
import resource
import threading

_MOST_ARENAS = -8


def calm_the_collector() -> None:
    """A check makes millions of tuples and no cycles, so collecting often is wasted work."""
    gc.set_threshold(100_000, 50, 100)


def keep_pauses_short() -> None:
    """A screen makes cycles all the time, and must not stall while a heap of them is collected."""
    gc.freeze()
    gc.set_threshold(5000, 10, 10)


def fit_the_address_space() -> None:
    """Under `ulimit -v`, each thread's stack and malloc arena would use it up long before we do."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return
    import ctypes

    threading.stack_size(4 << 20)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MOST_ARENAS, 2)
