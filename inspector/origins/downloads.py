"""Counts the body of a download, so that one which ends early is never taken for the object."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from inspector.origins.base import OriginError
from inspector.system.timeouts import WAIT_LONGER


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
