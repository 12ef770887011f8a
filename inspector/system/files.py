"""Opening files that someone else controls."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress

from inspector.system.durable import sync

# O_NONBLOCK: should a file become a pipe after it was looked at, the open still returns.
READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class NotAFileError(OSError):
    """A folder, pipe, socket or device, where a file was expected."""


def open_regular(path: str) -> tuple[int, os.stat_result]:
    """A descriptor for reading, and its status. Pipes and devices are never opened."""
    _require_regular(os.stat(path), path)
    descriptor = os.open(path, READ_FLAGS)
    try:
        status = os.fstat(descriptor)
        _require_regular(status, path)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor, status


def _require_regular(status: os.stat_result, path: str) -> None:
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise NotAFileError(errno.EINVAL, f"it is {what}, not a file", path)


def sync_and_forget(descriptor: int) -> None:
    """Sync, and drop the pages from memory where that can be done, so a read asks the disk."""
    sync(descriptor)
    with suppress(AttributeError, OSError):  # macOS lacks it, and a filesystem may refuse
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def stamp_of(status: os.stat_result) -> str:
    """Differs whenever the file was written or replaced, even with its mtime set back."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def stamp_at(path: str) -> str:
    """The stamp of the file at `path`; empty if there is none to be seen."""
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return ""


def database_stamp(path: str) -> str:
    """The stamp of a file together with that of its SQLite WAL, if it has one."""
    # Not the WAL's ctime: root's SQLite moves that even when it only reads.
    return f"{stamp_at(path)} {stamp_at(os.path.realpath(path) + '-wal').rpartition(':')[0]}"
