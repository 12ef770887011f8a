"""Reaches files through open folders, so that a link swapped in later redirects no change."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from inspector.system.files import NotAFileError

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSAGE = _FOLDER | getattr(os, "O_PATH", 0)  # this needs no permission to list the folder


class PathAt(NamedTuple):
    """A name in an open folder. No method follows a link."""

    folder: int
    name: str
    path: str
    """The whole path is for messages, and is never opened."""

    def beside(self, name: str) -> PathAt:
        return PathAt(self.folder, name, os.path.join(os.path.dirname(self.path), name))

    def status(self) -> os.stat_result | None:
        try:
            return os.stat(self.name, dir_fd=self.folder, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self.status() is not None

    @contextmanager
    def reading(self) -> Iterator[int]:
        """A descriptor of the file. Pipes and devices are never opened."""
        self._require_file(os.stat(self.name, dir_fd=self.folder, follow_symlinks=False))
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with closing_descriptor(os.open(self.name, flags, dir_fd=self.folder)) as descriptor:
            self._require_file(os.fstat(descriptor))
            yield descriptor

    @contextmanager
    def creating(self) -> Iterator[int]:
        """A descriptor of a new, private file."""
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with closing_descriptor(os.open(self.name, flags, 0o600, dir_fd=self.folder)) as descriptor:
            yield descriptor

    @contextmanager
    def entered(self) -> Iterator[int]:
        """A descriptor of the folder that has this name."""
        with closing_descriptor(os.open(self.name, _FOLDER, dir_fd=self.folder)) as descriptor:
            yield descriptor

    def child(self, entered: int, name: str) -> PathAt:
        return PathAt(entered, name, os.path.join(self.path, name))

    def _require_file(self, status: os.stat_result) -> None:
        if not stat.S_ISREG(status.st_mode):
            raise NotAFileError(errno.EINVAL, "it is not a regular file", self.path)


@contextmanager
def closing_descriptor(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_folder(real: str) -> int:
    """Open the folder at an absolute path. Raises `OSError` if any part of the path is a link."""
    names = [name for name in real.split(os.sep) if name]
    descriptor = os.open(os.sep, _PASSAGE if names else _FOLDER)
    for depth, name in enumerate(names, 1):
        with closing_descriptor(descriptor) as parent:
            descriptor = os.open(name, _FOLDER if depth == len(names) else _PASSAGE, dir_fd=parent)
    return descriptor


@contextmanager
def pinned(real: str) -> Iterator[PathAt]:
    """Hold open the folder that contains `real`, an absolute path with no link above its name."""
    parent, name = os.path.split(real)
    with closing_descriptor(open_folder(parent)) as folder:
        yield PathAt(folder, name, real)
