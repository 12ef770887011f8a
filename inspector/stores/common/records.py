"""Reads a store's own records, and makes an entry of whatever cannot be read."""

from __future__ import annotations

import os
from collections.abc import Iterator

from inspector.model.entry import Entry, Flaw
from inspector.model.verdict import Cause
from inspector.system.files import open_regular

GONE = (FileNotFoundError, NotADirectoryError)
LARGEST_RECORDS = 1 << 28
Failures = list[tuple[str, OSError]]


def listing(folder: str, failures: Failures) -> list[os.DirEntry[str]]:
    """What `folder` holds. One that is gone is empty; other errors are added to `failures`."""
    try:
        with os.scandir(folder) as items:
            return list(items)
    except GONE:
        return []
    except OSError as error:
        failures.append((folder, error))
        return []


def files_under(top: str, failures: Failures) -> Iterator[os.DirEntry[str]]:
    """Every file and link below `top`. Links are not entered; pipes and devices are left out."""
    waiting = [top]
    while waiting:
        for item in listing(waiting.pop(), failures):
            if item.is_file(follow_symlinks=False) or item.is_symlink():
                yield item
            elif item.is_dir(follow_symlinks=False):
                waiting.append(item.path)


def read_small(path: str, limit: int = 1 << 20) -> bytes:
    """The first `limit` bytes of a file. Raises `OSError`."""
    descriptor, status = open_regular(path)
    with open(descriptor, "rb") as file:
        return file.read(min(status.st_size, limit))


def unreadable(key: str, error: OSError, part: str, id_prefix: str = "") -> Entry:
    """Stands for whatever a folder or file that cannot be read would have listed."""
    reason = f"It cannot be read: {error.strerror or error}."
    if isinstance(error, PermissionError):
        reason = "No permission to read it: run as its owner, or with sudo."
    return Entry(id_prefix + key, key, part=part, flaw=Flaw(reason))


def all_unreadable(failures: Failures, root: str, part: str) -> Iterator[Entry]:
    """An entry for each thing that could not be read, so that it does not pass for healthy."""
    for path, error in dict(failures).items():
        yield unreadable(os.path.relpath(path, root), error, part, "unreadable:")


def cause_of_torn(text: bytes, *, cut: bool) -> Cause:
    if not text:
        return Cause.EMPTY
    if b"\0\0" in text:
        return Cause.ZERO_FILLED
    return Cause.TRUNCATED if cut else Cause.ALTERED


def mtime_of(path: str) -> float | None:
    """Of a link itself, not of its target."""
    try:
        return os.lstat(path).st_mtime
    except OSError:
        return None
