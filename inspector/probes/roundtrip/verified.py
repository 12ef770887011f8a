"""The verified cache as a `ProbedKind`, through the library that its agents use."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from inspector.cache import Cached, VerifiedCache, layout
from inspector.model.errors import InspectorError, UsageError
from inspector.probes.roundtrip.databases import copy_database, database_size
from inspector.probes.roundtrip.kinds import ProbeError

HAS_ENGINE = False


def isolated(folder: str) -> str:
    return folder


def size_of(store: str) -> int:
    return database_size(layout.index_path(store))


def scratch_copy(store: str, folder: str) -> str:
    """The index alone: no probe reads another entry's object."""
    copy_database(layout.index_path(store), layout.index_path(folder))
    return folder


def direct() -> Library:
    return Library()


def engine(program: str, home: str, timeout: float) -> NoReturn:
    raise UsageError("A verified cache has no engine.", hint="Leave out --engine.")


class Library:
    def put(self, place: str, data: bytes) -> str | None:
        handle = f"sha256:{hashlib.sha256(data).hexdigest()}"
        with _opened(place) as cache:
            cache.put(handle, data, expect=handle)
            if not cache.checksums_only:
                return handle
            _found(cache, handle)  # its record is all that can come back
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
