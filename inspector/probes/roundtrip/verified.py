"""Probes the verified cache through the library that its agents use."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.cache import Cached, VerifiedCache
from inspector.model.errors import InspectorError
from inspector.probes.roundtrip.drivers import ProbeError


class Library:
    def put(self, place: str, data: bytes) -> str | None:
        handle = f"sha256:{hashlib.sha256(data).hexdigest()}"
        with _opened(place) as cache:
            cache.put(handle, data, expect=handle)
            if not cache.checksums_only:
                return handle
            _found(cache, handle)  # Its record is all that can come back.
            return None

    def get(self, place: str, handle: str) -> bytes:
        with _opened(place) as cache:
            return _found(cache, handle).read_bytes()


def _found(cache: VerifiedCache, handle: str) -> Cached:
    if cached := cache.get(handle, expect=handle):
        return cached
    raise ProbeError("it was not found, or was found damaged")


@contextmanager
def _opened(place: str) -> Iterator[VerifiedCache]:
    try:
        yield VerifiedCache(place)
    except (InspectorError, OSError) as error:
        raise ProbeError(getattr(error, "message", str(error)).rstrip(".")) from error
