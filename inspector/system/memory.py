"""Python's own memory management."""

import gc


def calm_the_collector() -> None:
    """A check makes millions of tuples and no cycles, so collecting often is wasted work."""
    gc.set_threshold(100_000, 50, 100)
