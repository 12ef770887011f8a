"""Takes one object into the cache: writes a temporary file, checks it, and gives it its name."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

from inspector import __version__
from inspector.cache import files, layout, log, names, owners
from inspector.cache.errors import MismatchError, writing_to
from inspector.cache.index import Index
from inspector.cache.records import Proof, Record
from inspector.content.hashing import HEAD, OWN_ALGORITHM, hash_chunks
from inspector.model.digest import Digest
from inspector.origins.base import ObjectInfo
from inspector.system.durable import sync_and_forget, sync_folder, write_all

WRITER = f"cache-inspector-python/{__version__}"


class Intake:
    """One attempt to store an object. If it ends without `commit`, only a log row is left."""

    def __init__(self, index: Index, object_id: str) -> None:
        self._index, self._root, self._object_id = index, index.root, object_id
        self._keep_bytes = not index.checksums_only
        self._outcome = "failed"
        self._descriptor: int | None = None
        self.size, self.blake3, self.head = 0, "", b""

    def __enter__(self) -> Self:
        log.sweep(self._index)
        self._started_at = time.time()
        self._number = log.start(self._index, self._object_id, self._started_at)
        self._part = layout.part_path(self._root, self._number)
        return self

    def __exit__(self, *_: object) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        with suppress(OSError):
            os.unlink(self._part)
        if self._outcome != "stored":
            # If even this fails, the row stays open and is swept once this process has gone.
            with suppress(sqlite3.Error), self._index.writing():
                log.end(self._index, self._number, self._outcome, self.size, time.time())
                self._index.remove_if_unused(self.blake3)

    def receive(self, chunks: Iterable[bytes], size: int | None, hashes: Sequence[Digest]) -> None:
        """Raises `MismatchError` unless the bytes have this size and all these hashes."""
        algorithms = {OWN_ALGORITHM, *(digest.algorithm for digest in hashes)}
        with writing_to(self._root):
            os.makedirs(os.path.dirname(self._part), exist_ok=True)
            self._descriptor = os.open(self._part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)
        self._outcome = "cut"
        sinks = [partial(self._write, self._descriptor)]
        hashed = hash_chunks(chunks, algorithms, sinks=sinks, limit=size)
        found = {digest.algorithm: digest for digest in hashed.digests}
        if size is None or self.size >= size:
            self._outcome = "rejected"
        if size not in (None, self.size):
            raise MismatchError(self._object_id, "size", size, self.size)
        for digest in hashes:
            if found[digest.algorithm] != digest:
                raise MismatchError(self._object_id, "hash", digest, found[digest.algorithm])
        self.blake3 = found[OWN_ALGORITHM].hex

    def _write(self, descriptor: int, chunk: bytes) -> None:
        with writing_to(self._root):
            if self._keep_bytes:
                write_all(descriptor, chunk)
            else:
                os.utime(descriptor)  # its mtime tells when a killed transfer ended
        self.head += chunk[: HEAD - len(self.head)]
        self.size += len(chunk)

    def commit(
        self, pin: str, proof: Proof, expected: Digest | None, info: ObjectInfo, source: str | None
    ) -> Record:
        if self._keep_bytes:
            self._read_back()
            # The log names the file first, so that no kill or power cut strands it.
            with self._index.writing() as database:
                query = "UPDATE transfers SET blake3 = ? WHERE id = ?"
                database.execute(query, (self.blake3, self._number))
        given = str(expected) if expected else None
        record = Record(
            self._object_id, pin, self.blake3, self.size, proof, given,
            info.size, source, info.version, info.etag, info.mtime, self._started_at, time.time(),
            owners.host_name(), os.getpid(), WRITER,
        ).sealed()  # fmt: skip
        index = self._index
        with index.writing() as database:
            replaced = index.find(self._object_id, "pin = ?", pin)
            if self._keep_bytes:
                self._promote()
            database.execute(
                "DELETE FROM entries WHERE object_id = ? AND pin = ?",
                (self._object_id, names.UNPINNED + self.blake3),
            )
            index.insert(record)
            log.end(index, self._number, "stored", self.size, record.finished_at)
        self._outcome = "stored"
        if replaced and replaced.blake3 != self.blake3:
            with index.writing(durable=False):
                index.remove_if_unused(str(replaced.blake3))
        return record

    def _read_back(self) -> None:
        assert self._descriptor is not None
        with writing_to(self._root):
            sync_and_forget(self._descriptor)
            # Closed before it has its name: a file that is open for writing counts as in flight.
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)
            found = files.blake3_of(self._part)
        if found != self.blake3:
            written = f"blake3:{self.blake3}"
            raise MismatchError(self._object_id, "read-back", written, f"blake3:{found}")

    def _promote(self) -> None:
        target = layout.object_path(self._root, self.blake3)
        folder = os.path.dirname(target)
        with writing_to(self._root):
            if not os.path.isdir(folder):
                os.makedirs(folder, exist_ok=True)
                sync_folder(os.path.dirname(folder))
                sync_folder(self._root)
            os.replace(self._part, target)
            sync_folder(folder)
