"""Python's own memory management."""

import atexit
import gc
import resource
import threading

_OWN_MAPPING_FROM, _MOST_ARENAS = -3, -8  # glibc's names for mallopt


def calm_the_collector() -> None:
    """A check makes millions of tuples and no cycles, so collecting often is wasted work."""
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)  # the last collections took a tenth of a short run


def keep_pauses_short() -> None:
    """A screen makes cycles all the time, and must not stall while a heap of them is collected."""
    gc.freeze()  # or each full collection would walk all of Textual
    gc.set_threshold(5000, 10, 10)


def return_freed_memory() -> None:
    """Else each short-lived thread's malloc arena keeps what its largest query once took."""
    _tune_malloc({_MOST_ARENAS: 1, _OWN_MAPPING_FROM: 1 << 20})


def fit_the_address_space() -> None:
    """Under `ulimit -v`, each thread's stack and malloc arena would use it up long before we do."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        threading.stack_size(4 << 20)
        _tune_malloc({_MOST_ARENAS: 2})


def _tune_malloc(settings: dict[int, int]) -> None:
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for name, value in settings.items():
            mallopt(name, value)
