"""Makes many writes durable for the price of a few."""

from __future__ import annotations

import ctypes
import errno
import os

_FEW = 24
_LIBC = ctypes.CDLL(None, use_errno=True)


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


class SyncBatch:
    """Files and folders to be synced together: one by one if few, else by their filesystems."""

    def __init__(self) -> None:
        self._held: dict[tuple[int, int], int] = {}
        self._crowded: set[int] = set()

    def add(self, descriptor: int) -> None:
        """The caller may close `descriptor` at once."""
        status = os.fstat(descriptor)
        device, identity = status.st_dev, (status.st_dev, status.st_ino)
        if device in self._crowded or identity in self._held:
            return
        if len(self._held) >= _FEW:
            if hasattr(_LIBC, "syncfs"):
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
                    _sync(descriptor)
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


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some cannot sync a folder
            raise


def _sync_filesystem(descriptor: int) -> None:
    if _LIBC.syncfs(descriptor):
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
