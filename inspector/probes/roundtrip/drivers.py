"""Defines how a probe is stored and read back, and does so with plain files."""

from __future__ import annotations

import os
from typing import Protocol

from inspector.system.durable import sync_and_forget


class ProbeError(Exception):
    """A put or a get failed. The message is a clause for people, and holds no payload."""


class ProbeTimeoutError(ProbeError):
    pass


class Driver(Protocol):
    """A driver stores and retrieves in the store at `place`, and creates it if need be.

    It is pickled into other processes, and raises only `ProbeError`.
    """

    def put(self, place: str, data: bytes) -> str | None:
        """Return the handle, or None if the store rightly declined these bytes."""

    def get(self, place: str, handle: str) -> bytes: ...


class PlainFiles:
    """What fails through this driver is the fault of no database and no engine."""

    def put(self, place: str, data: bytes) -> str:
        handle = os.urandom(8).hex()
        try:
            with open(os.path.join(place, handle), "xb") as file:
                file.write(data)
                file.flush()
                sync_and_forget(file.fileno())
        except OSError as error:
            raise ProbeError(f"writing a file failed: {error.strerror}") from error
        return handle

    def get(self, place: str, handle: str) -> bytes:
        try:
            with open(os.path.join(place, handle), "rb") as file:
                return file.read()
        except OSError as error:
            raise ProbeError(f"reading a file failed: {error.strerror}") from error
