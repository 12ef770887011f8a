"""Plain files as a `Driver`: what fails here is the fault of no database and no engine."""

from __future__ import annotations

import os

from inspector.probes.roundtrip.subject import ProbeError


class PlainFiles:
    def put(self, place: str, data: bytes) -> str:
        handle = os.urandom(8).hex()
        try:
            with open(os.path.join(place, handle), "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                # Where the system allows it, so that the bytes come back from the disk.
                if advise := getattr(os, "posix_fadvise", None):
                    advise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError as error:
            raise ProbeError(f"writing a file failed: {error.strerror}") from error
        return handle

    def get(self, place: str, handle: str) -> bytes:
        try:
            with open(os.path.join(place, handle), "rb") as file:
                return file.read()
        except OSError as error:
            raise ProbeError(f"reading a file failed: {error.strerror}") from error
