"""Stops every entry from waiting in turn for a host that is down."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from inspector.origins.base import OriginError, OriginUnreachableError

FAILURES_TO_OPEN = 3
OBJECTS_TO_OPEN = 8
"""When the host takes connections, so many different objects must fail in a row."""
SHORTEST_OUTAGE = 0.3
"""Failures must last this many seconds, since many threads can fail at one instant."""
REST = 3.0
"""After this many seconds, one request is let through to see whether the host is back."""
PROBE_WAIT = 2.0
"""The other requests wait this many seconds for the outcome of that one."""


class Breaker:
    """The circuit breaker of one host."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._changed = threading.Condition()
        self._reset()

    def _reset(self) -> None:
        self._first_failure: float | None = None
        self._unreachable = 0
        self._failed_objects: set[str] = set()
        self._open_because: OriginError | None = None
        self._rest_until = 0.0
        self._probe_started: float | None = None

    @contextmanager
    def request(self) -> Iterator[None]:
        """Surround one request. Call `answered` or `failed` inside, if it shows either."""
        self.admit()
        try:
            yield
        finally:
            self._end_probe()

    def admit(self) -> None:
        """Raise `OriginUnreachableError` unless a request may be made now."""
        with self._changed:
            if self._probe_started is not None:
                wait = self._probe_started + PROBE_WAIT - monotonic()
                self._changed.wait_for(lambda: self._probe_started is None, max(wait, 0))
            cause = self._open_because
            if cause is None:
                return
            if self._probe_started is None and monotonic() >= self._rest_until:
                self._probe_started = monotonic()
                return
        if isinstance(cause, OriginUnreachableError):
            raise OriginUnreachableError(cause.message, hint=cause.hint)
        raise OriginUnreachableError(
            f"The origin {self._host} is failing every request, so this one was not made.",
            hint=f"The last failure: {cause.message}",
        )

    def answered(self) -> None:
        with self._changed:
            self._reset()
            self._changed.notify_all()

    def failed(self, address: str, error: OriginError) -> None:
        with self._changed:
            now = monotonic()
            if self._first_failure is None:
                self._first_failure = now
            if isinstance(error, OriginUnreachableError):
                self._unreachable += 1
            elif len(self._failed_objects) < OBJECTS_TO_OPEN:
                self._failed_objects.add(address)
            many_objects = len(self._failed_objects) >= OBJECTS_TO_OPEN
            often = many_objects or self._unreachable >= FAILURES_TO_OPEN
            if often and now - self._first_failure >= SHORTEST_OUTAGE:
                self._open_because, self._rest_until = error, now + REST
            self._end_probe()

    def _end_probe(self) -> None:
        with self._changed:
            self._probe_started = None
            self._changed.notify_all()
