"""How long to wait for an origin."""

from __future__ import annotations

import os

from inspector.model.errors import UsageError

WAIT_LONGER = "If it is only slow, raise CACHE_INSPECTOR_TIMEOUT."
_LONGEST_TIMEOUT = 86_400


def timeout(default: float = 30.0) -> float:
    """Seconds to wait for a connection, and for each next piece of an answer."""
    text = os.environ.get("CACHE_INSPECTOR_TIMEOUT", "").strip()
    try:
        seconds = float(text.removesuffix("s")) if text else default
    except ValueError:
        seconds = 0
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise UsageError(
            f"CACHE_INSPECTOR_TIMEOUT is {text!r}, which is no usable number of seconds.",
            hint=f"Set it above 0 and up to {_LONGEST_TIMEOUT}, or unset it.",
        )
    return seconds
