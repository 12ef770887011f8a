"""Plain files as a `Driver`: what fails here is the fault of no database and no engine."""

from __future__ import annotations

import os

from inspector.probes.roundtrip.kinds import ProbeError
from inspector.system.files import sync_and_forget


class PlainFiles:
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
