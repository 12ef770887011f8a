"""Makes writes durable. Every sync of ours, except SQLite's own, goes through here."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from contextlib import suppress

from inspector.system.files import closing_descriptor

_MOST_SINGLE_SYNCS = 24
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def sync(descriptor: int) -> None:
    """On return the file's bytes, or the folder's names, outlast a power cut."""
    # On macOS fsync leaves the bytes in the drive's own cache.
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # a second try could hide that a write was lost
                raise
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some filesystems cannot sync a folder.
        if error.errno not in _UNSUPPORTED or not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise


def sync_and_forget(descriptor: int) -> None:
    """Sync, and drop the pages from memory where that can be done, so a read asks the disk."""
    sync(descriptor)
    with suppress(AttributeError, OSError):  # macOS lacks it, and a filesystem may refuse
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def sync_folder(path: str) -> None:
    with closing_descriptor(os.open(path, os.O_RDONLY)) as descriptor:
        sync(descriptor)


def sync_new_folder(path: str) -> None:
    """Sync the folder and those above it on its filesystem, since any of them may be new too."""
    path = os.path.realpath(path)
    sync_folder(path)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
        with suppress(PermissionError):  # we cannot have made a folder that we may not read
            sync_folder(path)


class SyncBatch:
    """Files and folders to be synced together: one by one if few, else by their filesystems."""

    def __init__(self) -> None:
        self._held: dict[tuple[int, int], int] = {}
        self._crowded: set[int] = set()
        """These devices have so much to sync that their whole filesystem is synced."""

    def add(self, descriptor: int) -> None:
        """The caller may close `descriptor` at once."""
        status = os.fstat(descriptor)
        device, identity = status.st_dev, (status.st_dev, status.st_ino)
        if device in self._crowded or identity in self._held:
            return
        if len(self._held) >= _MOST_SINGLE_SYNCS:
            from inspector.system.libc import LIBC

            if hasattr(LIBC, "syncfs"):
                self._crowded.add(device)
            else:
                self.flush()
        self._held[identity] = _reopen(descriptor)

    def flush(self) -> None:
        try:
            whole = {}
            for (device, _), descriptor in self._held.items():
                if device in self._crowded:
                    whole[device] = descriptor
                else:
                    sync(descriptor)
            for descriptor in whole.values():
                _sync_filesystem(descriptor)
        finally:
            self.close()

    def close(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])
        self._crowded.clear()


def _reopen(descriptor: int) -> int:
    # A duplicate of a writing descriptor would make us look like a writer of the file.
    try:
        return os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
    except OSError:
        return os.dup(descriptor)


def _sync_filesystem(descriptor: int) -> None:
    from inspector.system import libc

    libc.call("syncfs", descriptor)
