"""What a kind of store supplies to be probed. It joins by one file and one line of `_KINDS`."""

from __future__ import annotations

from importlib import import_module
from typing import Protocol

from inspector.model.errors import UsageError

_KINDS = {
    "caveman": "inspector.probes.roundtrip.caveman",
    "verified": "inspector.probes.roundtrip.verified",
}


class ProbeError(Exception):
    """A put or a get failed. The message is a clause for people, and holds no payload."""


class ProbeTimeoutError(ProbeError):
    pass


class Driver(Protocol):
    """Stores and retrieves in the store at `place`, creating it if need be.

    It is pickled into other processes, and raises only `ProbeError`.
    """

    def put(self, place: str, data: bytes) -> str | None:
        """The handle; None if it rightly declined to store these bytes."""

    def get(self, place: str, handle: str) -> bytes: ...


class ProbedKind(Protocol):
    """A module with these names."""

    HAS_ENGINE: bool

    def isolated(self, folder: str) -> str:
        """The place of a new store in this empty folder."""

    def scratch_copy(self, store: str, folder: str) -> str:
        """Copy the store, faults and all, into this empty folder. Raises `OSError`."""

    def size_of(self, store: str) -> int:
        """The most room that `scratch_copy` takes."""

    def direct(self) -> Driver:
        """Writes as the store's owner does, with no program of the owner's."""

    def engine(self, program: str, home: str, timeout: float) -> Driver:
        """Runs the owner's own program. Raises `UsageError` if this kind has none."""


def subject_for(kind: str) -> ProbedKind:
    if kind not in _KINDS:
        raise UsageError(
            f"roundtrip probes only stores of kind {' or '.join(_KINDS)}, and this is {kind}.",
            hint="Use check on it.",
        )
    subject: ProbedKind = import_module(_KINDS[kind])
    return subject
