"""Calls the C library for what Python lacks. A check need not import it, since ctypes is slow."""

from __future__ import annotations

import ctypes
import errno
import os
import struct

LIBC = ctypes.CDLL(None, use_errno=True)

_CURRENT_FOLDER, _BIRTH_TIME = -100, 0x800
_STATX_SIZE, _BIRTH_OFFSET = 256, 80


def call(name: str, *arguments: object, path: str | None = None) -> None:
    """Raises `OSError` about `path`, with ENOSYS where the library has no such function."""
    function = getattr(LIBC, name, None)
    if function is None or function(*arguments):
        code = ctypes.get_errno() if function else errno.ENOSYS
        raise OSError(code, os.strerror(code), path)


def born_at(path: str) -> float | None:
    """The creation time, or None where the system or the filesystem does not record it."""
    if not hasattr(LIBC, "statx"):
        return getattr(os.stat(path), "st_birthtime", None)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if LIBC.statx(_CURRENT_FOLDER, os.fsencode(path), 0, _BIRTH_TIME, answer):
        return None
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BIRTH_OFFSET)
    known = struct.unpack_from("I", answer)[0] & _BIRTH_TIME
    return seconds + nanoseconds / 1e9 if known and seconds else None
