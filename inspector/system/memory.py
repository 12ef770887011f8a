"""Tunes the garbage collector for a check, in the program and in its workers."""

import atexit
import gc


def calm_the_collector() -> None:
    """A check makes millions of tuples and no cycles, so collecting often is wasted work."""
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)  # the last collections took a tenth of a short run
