"""Finds when a file was created, which `os.stat` does not tell on Linux."""

from __future__ import annotations

import ctypes
import os
import struct

_CURRENT_FOLDER, _BIRTH_TIME = -100, 0x800
_STATX_SIZE, _BIRTH_OFFSET = 256, 80


def born_at(path: str) -> float | None:
    """The creation time, or None where the system or the filesystem does not record it."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    if statx is None:
        return getattr(os.stat(path), "st_birthtime", None)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if statx(_CURRENT_FOLDER, os.fsencode(path), 0, _BIRTH_TIME, answer):
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BIRTH_OFFSET)
    known = struct.unpack_from("I", answer)[0] & _BIRTH_TIME
    return seconds + nanoseconds / 1e9 if known and seconds else None
