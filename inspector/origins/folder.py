"""Reads objects from a folder, such as a mounted backup disk, a mirror or a restore."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

from inspector.model.errors import UsageError
from inspector.model.file_names import spellings_of
from inspector.origins.base import (
    ObjectAbsentError,
    ObjectChangingError,
    ObjectInfo,
    Origin,
    OriginError,
    OriginUnreachableError,
    Transfer,
)
from inspector.origins.key_paths import (
    is_nameable,
    is_rooted,
    is_windows_path,
    local_path,
    names_in,
    path_in_url,
    scheme_of,
    segments,
)
from inspector.system.files import NotAFileError, open_regular, stamp_of

CHUNK = 1 << 20

_NOT_A_FILE = "The origin has a folder, pipe or device under that name, not a file."
_ABSENT = frozenset({errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG})
_TRANSIENT = frozenset({errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.EMFILE, errno.ENFILE})


class Match(IntEnum):
    """How a file was found for a URL or a path of another machine, the surest first."""

    SURE = 0
    SHORT = 1
    """It was found by an end of its path that would fit other objects too."""
    ELSEWHERE = 2
    """It was found by an end of its path, though the folder of a longer end exists too."""


class LocalFiles(Origin):
    """Reads the very path that a record names as its source."""

    remote = False

    def locate(self, name: str, source: str | None) -> str | None:
        return local_path(source or name)

    def stat(self, address: str) -> ObjectInfo:
        try:
            status = os.stat(address)
        except OSError as error:
            raise self._explain(error) from error
        if not stat.S_ISREG(status.st_mode):
            raise OriginError(_NOT_A_FILE)
        return _describe(status)

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        try:
            descriptor, status = open_regular(address)
        except OSError as error:
            raise self._explain(error) from error
        try:
            yield Transfer(_describe(status), self._read(descriptor, status))
        finally:
            os.close(descriptor)

    def _read(self, descriptor: int, before: os.stat_result) -> Iterator[bytes]:
        left = before.st_size
        try:
            # One byte more than is due shows growth, and keeps a small file's buffer small.
            while chunk := os.read(descriptor, min(CHUNK, left + 1)):
                left -= len(chunk)
                if left < 0:
                    break
                yield chunk
            after = os.fstat(descriptor)
        except OSError as error:
            raise self._explain(error) from error
        if left or stamp_of(after) != stamp_of(before):
            raise ObjectChangingError("The origin's file changed while it was being read.")

    def _explain(self, error: OSError) -> OriginError:
        if isinstance(error, NotAFileError):
            return OriginError(_NOT_A_FILE)
        if error.errno in _ABSENT:
            if self.folder and not os.path.isdir(self.folder):
                return OriginUnreachableError(
                    f"The origin folder {self.folder} is gone.", hint="Is its disk mounted?"
                )
            return ObjectAbsentError("The origin has no such file.")
        if isinstance(error, PermissionError):
            return OriginError(
                "There is no permission to read the origin's file.",
                hint="Run as a user who may read it.",
            )
        return OriginError(
            f"The origin's file cannot be read: {error.strerror}.",
            retryable=error.errno in _TRANSIENT,
        )


class FolderOrigin(LocalFiles):
    """Finds objects under one folder. An address is an absolute path."""

    def __init__(self, path: str) -> None:
        _require_folder(path)
        self.folder = os.path.realpath(path)
        self._prefix = os.path.join(self.folder, "")
        self._spellings = (self._prefix, os.path.join(os.path.abspath(path), ""))

    def locate(self, name: str, source: str | None) -> str | None:
        places = self._places(name)
        if source and not self._own(name):
            others = self._places(source)
            if places and not is_rooted(name) and self._is_laid_out_by(name, source):
                # A tail shorter than the key would be another object with the same base name.
                depth = places[0].count("/")
                others = self._own(source) or [p for p in others if p.count("/") >= depth]
            places += [place for place in others if place not in places]
        if len(places) == 1:
            return places[0]
        return next(filter(os.path.isfile, places), places[0] if places else None)

    def _is_laid_out_by(self, key: str, source: str) -> bool:
        """Whether the key is a path at the origin, and not only where the cache keeps its copy."""
        names = names_in(key)
        is_here = bool(names) and os.path.isdir(self._prefix + names[0])
        return is_here or names_in(source)[-len(names) :] == names

    def is_foreign(self, source: str) -> bool:
        path = local_path(source)
        if path is None:
            return scheme_of(source) == "file" or is_windows_path(source)
        # The record may have reached this same folder through a link.
        return not any(
            os.path.join(resolve(path), "").startswith(self._spellings)
            for resolve in (str, _real_parent, os.path.realpath)
        )

    def match_of(self, address: str, name: str, source: str | None, tails: Sequence[int]) -> Match:
        """Say how surely the file that `locate` found is the object. See `Entry.tails`."""
        matches = (
            self._match(address, text, needed)
            for text, needed in zip((name, source), tails or (0, 0), strict=True)
            if text and address in self._places(text)
        )
        return min(matches, default=Match.SURE)

    def _match(self, address: str, text: str, needed: int) -> Match:
        places = self._places(text)
        if not is_rooted(text) or self._own(text):
            return Match.SURE
        depth = address.count("/")
        if any(os.path.isdir(os.path.dirname(p)) for p in places if p.count("/") > depth):
            return Match.ELSEWHERE
        # With no word from the store, a URL must match whole.
        needed = needed or (len(names_in(text)) if scheme_of(text) else 0)
        return Match.SURE if depth - self._prefix.count("/") + 1 >= needed else Match.SHORT

    def _own(self, text: str) -> list[str]:
        """List the one place that `text` names outright, if that is in this folder."""
        path = local_path(text)
        return [
            self._prefix + path[len(spelling) :]
            for spelling in self._spellings
            if path and path.startswith(spelling)
        ][:1]

    def _places(self, text: str) -> list[str]:
        """List where in this folder `text` may point, likeliest first."""
        rooted = is_rooted(text)
        if rooted and (own := self._own(text)):
            return own
        path = path_in_url(text) if rooted and scheme_of(text) else text
        if not is_nameable(path):
            return []
        places = []
        # A backslash is a letter here and a separator on Windows.
        spellings = [path, path.replace("\\", "/")] if "\\" in path else [path]
        if not path.isascii():
            spellings = [each for spelled in spellings for each in spellings_of(spelled)]
            spellings = [each for each in spellings if each and is_nameable(each)] or [path]
        for spelling in spellings:
            names = segments(spelling)
            if not names:
                return []
            starts = range(len(names) if rooted else 1)
            places += [self._prefix + "/".join(names[start:]) for start in starts]
        return places


def _real_parent(path: str) -> str:
    return os.path.realpath(os.path.dirname(path))


def _describe(status: os.stat_result) -> ObjectInfo:
    return ObjectInfo(status.st_size, status.st_mtime, inode=(status.st_dev, status.st_ino))


def _require_folder(path: str) -> None:
    try:
        # The "." makes a folder that may not be entered fail here.
        os.stat(os.path.join(path, "."))
    except FileNotFoundError:
        raise UsageError(
            f"The origin folder {path} does not exist.",
            hint="Check the path, and that its disk is mounted.",
        ) from None
    except NotADirectoryError:
        raise UsageError(
            f"The origin {path} is not a folder.", hint="Give the folder that holds the objects."
        ) from None
    except OSError as error:
        raise UsageError(
            f"The origin folder {path} cannot be read: {error.strerror}.",
            hint="Check the path, and run as a user who may read it.",
        ) from None
