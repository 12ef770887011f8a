"""Tries again after a failure that may pass."""

from __future__ import annotations

from collections.abc import Callable
from random import uniform
from time import sleep
from typing import TypeVar

from inspector.origins.base import OriginError

T = TypeVar("T")

PAUSES = (0.1, 0.3)
"""These seconds pass before the second try, and before the third."""
LONGEST_PAUSE = 10.0


def with_retries(attempt: Callable[[], T]) -> T:
    """Return the result of `attempt`, which must start afresh each time that it is called."""
    for pause in PAUSES:
        try:
            return attempt()
        except OriginError as error:
            if not error.retryable:
                raise
            asked = min(error.retry_after or 0, LONGEST_PAUSE)
        # The jitter keeps threads that failed together from coming back together.
        sleep(max(asked, pause * uniform(1, 1.5)))
    return attempt()
