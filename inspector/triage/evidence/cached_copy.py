"""Reads the bytes that a store holds for an entry."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, cast

from msgspec.structs import replace

from inspector.content.compare import ZeroScan
from inspector.content.formats import inspect_format
from inspector.content.hashing import CHUNK, new_hasher
from inspector.content.prefix import PrefixSearch
from inspector.model.digest import Digest
from inspector.model.entry import Entry, Trait
from inspector.model.evidence import FailureKind, Obstacle, Reading
from inspector.model.format_check import FormatCheck
from inspector.system.files import open_regular, stamp_of
from inspector.triage.job import Heartbeat

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Sink = Callable[[bytes | memoryview], object]


class ChangedError(OSError):
    """The bytes changed while they were being read."""


@dataclass
class Held:
    stream: BinaryIO
    size: int
    mtime: float | None = None
    stamp: str = ""
    links: int = 1


@contextmanager
def open_cached(entry: Entry) -> Iterator[Held]:
    """Raises `OSError`: `ChangedError` on leaving, if the bytes were written meanwhile."""
    assert entry.path is not None
    if entry.cell:
        from inspector.triage.evidence.sqlite_cell import open_cell

        with open_cell(entry.path, entry.cell) as (stream, size):
            yield Held(stream, size)
        return
    descriptor, status = open_regular(entry.path)
    with open(descriptor, "rb", buffering=0) as file:
        yield Held(file, status.st_size, status.st_mtime, stamp_of(status), status.st_nlink)
        after = os.fstat(descriptor)
        # Not by ctime: linking a cached file into a project changes that.
        if (after.st_size, after.st_mtime_ns) != (status.st_size, status.st_mtime_ns):
            raise ChangedError


def obstacle_of(error: OSError) -> Obstacle:
    if isinstance(error, ChangedError):
        return Obstacle(FailureKind.CHANGING, "Its file changed while it was being read.")
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return Obstacle(FailureKind.ABSENT, "The store names a file that is not there.")
    if isinstance(error, PermissionError):
        reason = "No permission to read its file: run as the cache's owner, or with sudo."
        return Obstacle(FailureKind.FAILED, reason)
    return Obstacle(FailureKind.FAILED, f"Its file cannot be read: {error.strerror or error}.")


def read_cached(entry: Entry, algorithms: Sequence[str], heartbeat: Heartbeat) -> Reading:
    """With no algorithms, nothing is read but the file's status."""
    with open_cached(entry) as held:
        hashers = [new_hasher(name, held.size, entry.recipe) for name in algorithms]
        if hashers:
            _feed(held, [hasher.update for hasher in hashers], heartbeat)
    digests = tuple(map(Digest, algorithms, [hasher.hexdigest() for hasher in hashers]))
    return Reading(digests, held.size, held.mtime, held.stamp, held.links)


def study_cached(
    entry: Entry, reading: Reading, recorded: Digest, heartbeat: Heartbeat, *, deep: bool
) -> Reading:
    """Read bytes that lack their recorded hash once more, for what went wrong with them."""
    search = PrefixSearch(recorded, entry.size, deep=deep, recipe=entry.recipe)
    zeros = ZeroScan()
    with _reopened(entry, reading) as held:
        _feed(held, [search.update, zeros.update], heartbeat)
    return replace(reading, prefix_bytes=search.found, zero_filled=zeros.zero_filled)


def shape_of(
    entry: Entry, reading: Reading, heartbeat: Heartbeat, *, decompress: bool
) -> FormatCheck | None:
    with _seekable(entry, reading, heartbeat) as stream:
        return inspect_format(stream, format_name(entry), reading.size, decompress=decompress)


def with_doubt(entry: Entry, reading: Reading, heartbeat: Heartbeat, cut_copy: int = 0) -> Reading:
    """`reading` with all that its file's format, name and ending say about it."""
    from inspector.content.formats.doubts import find_doubt

    rivals = rival_sizes(reading, cut_copy)
    with _seekable(entry, reading, heartbeat) as stream:
        shape, doubt = find_doubt(stream, format_name(entry), reading.size, rivals)
    return replace(reading, shape=shape, doubt=doubt)


def rival_sizes(reading: Reading, cut_copy: int) -> set[int]:
    """Where the record, and a copy of `cut_copy` of the first bytes, say that the object ends."""
    return {size for size in (reading.prefix_bytes, cut_copy) if size}


def format_name(entry: Entry) -> str:
    """The name by which to guess what the entry's bytes should be."""
    if entry.format:
        return f"file{entry.format}"
    return entry.key.partition("?")[0] if "://" in entry.key else entry.key


def is_download(entry: Entry) -> bool:
    return bool(entry.traits & Trait.DOWNLOAD) or entry.recorded is None


def needs_decompressing(entry: Entry, size: int) -> bool:
    """Whether nothing but a download's own format can vouch for its length."""
    return not (entry.traits & Trait.SIZE_GIVEN and entry.size == size)


@contextmanager
def _reopened(entry: Entry, reading: Reading) -> Iterator[Held]:
    with open_cached(entry) as held:
        if (held.size, held.mtime) != (reading.size, reading.mtime):
            raise ChangedError
        yield held


@contextmanager
def _seekable(entry: Entry, reading: Reading, heartbeat: Heartbeat) -> Iterator[BinaryIO]:
    with _reopened(entry, reading) as held:
        yield cast(BinaryIO, io.BufferedReader(_Beating(held.stream, heartbeat)))


def _feed(held: Held, sinks: Sequence[Sink], heartbeat: Heartbeat) -> None:
    # A buffer that fits the processor's cache is hashed faster than a larger one.
    buffer = memoryview(bytearray(min(held.size + 1, CHUNK // 2)))
    readinto = cast(io.RawIOBase, held.stream).readinto
    left = held.size
    while size := readinto(buffer):
        left -= size
        if left < 0:
            break
        for sink in sinks:
            sink(buffer[:size])
        heartbeat.beat(size)
    if left:
        raise ChangedError


class _Beating(io.RawIOBase):
    """Keeps the pulse going while a format check reads."""

    def __init__(self, stream: BinaryIO, heartbeat: Heartbeat) -> None:
        self._stream, self._heartbeat = cast(io.RawIOBase, stream), heartbeat

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: WriteableBuffer, /) -> int | None:
        size = self._stream.readinto(buffer)
        self._heartbeat.beat(size or 0)
        return size
