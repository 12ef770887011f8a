"""Tries again after a failure that may pass, such as a download that ends early."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from random import uniform
from time import sleep
from typing import TypeVar

from inspector.origins.base import OriginError
from inspector.system.timeouts import WAIT_LONGER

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


def whole_body(
    chunks: Iterable[bytes], due: int | None, *, stall: type[Exception], cut: type[Exception]
) -> Iterator[bytes]:
    """Yield `chunks`, and raise `OriginError` unless all `due` bytes arrive.

    `stall` and `cut` are what the client library raises for a time-out and for any other failure.
    """
    received, how, hint = 0, "was cut off", ""
    try:
        for chunk in chunks:
            received += len(chunk)
            yield chunk
        if due in (None, received):
            return
    except stall:
        how, hint = "stalled", WAIT_LONGER
    except cut:
        pass
    progress = f"{received:,} bytes" if due is None else f"{received:,} of {due:,} bytes"
    raise OriginError(
        f"The download from the origin {how} after {progress}.", hint=hint, retryable=True
    )
