"""Renames and exchanges files, and overwrites one only where the caller says so."""

from __future__ import annotations

import ctypes
import errno
import os

from inspector.system.path_at import PathAt

UNSUPPORTED = frozenset({errno.EINVAL, errno.ENOSYS, errno.ENOTSUP})

_NOREPLACE, _EXCHANGE = 1, 2
_LIBC = ctypes.CDLL(None, use_errno=True)


def exchange(one: PathAt, other: PathAt) -> None:
    """Swap two names in one step. Raises an errno in `UNSUPPORTED` where that cannot be done."""
    _renameat2(one, other, _EXCHANGE)


def rename_new(source: PathAt, target: PathAt) -> None:
    """Rename, or raise `FileExistsError` if the name is taken."""
    try:
        _renameat2(source, target, _NOREPLACE)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        if target.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target.path) from None
        rename_over(source, target)


def rename_over(source: PathAt, target: PathAt) -> None:
    os.rename(source.name, target.name, src_dir_fd=source.folder, dst_dir_fd=target.folder)


def _renameat2(source: PathAt, target: PathAt, flags: int) -> None:
    call = getattr(_LIBC, "renameat2", None)
    if call is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS), source.path)
    if call(
        source.folder, os.fsencode(source.name), target.folder, os.fsencode(target.name), flags
    ):
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), source.path)
