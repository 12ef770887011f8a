"""Watches a live writer, to see when it writes a record against the bytes that have arrived."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from inspector.model.entry import Entry, Trait
from inspector.model.errors import StoreError
from inspector.model.text import byte_size, part_of
from inspector.stores.base import Store
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES
from inspector.system.files import database_stamp, open_regular

_FOLLOWED_SECONDS = 3600


@dataclass
class Write:
    """A write is one record, as it was seen when it was written."""

    at: float
    entry: Entry
    arrived: int | None
    """So many bytes were on disk then. In a cache that holds none, it is the recorded size."""
    whole: int | None = None
    """This is the object's size, once that is known to be more than had arrived."""
    whole_at: float | None = None

    @property
    def premature(self) -> bool:
        return self.whole is not None

    @property
    def story(self) -> str:
        if self.whole is None:
            held = "" if self.arrived is None else f" with {byte_size(self.arrived)} arrived"
            return f"The record was written{held}."
        story = f"The record was written when {part_of(self.arrived or 0, self.whole)} had arrived"
        if self.whole_at is None:
            return f"{story}."
        return f"{story}; the file was still growing {self.whole_at - self.at:.2f} s later."


class WriterObserver:
    """Call `look` often: what it sees is only as exact as that."""

    def __init__(self, store: Store) -> None:
        self.writes: list[Write] = []
        self.rewrites_in_place = 0
        self._store = store
        self._growing: dict[str, Write] = {}
        self._old_index: int | None = None
        self._status: os.stat_result | None = None
        self._stamp = self._index_stamp()
        self._hold_index()
        self._known = {entry.id: (entry.recorded, entry.size) for entry in store.entries()}

    def close(self) -> None:
        if self._old_index is not None:
            os.close(self._old_index)
            self._old_index = None

    def look(self) -> Iterator[Write]:
        """Yield each record that is new, and each that has just turned out to be premature."""
        stamp = self._index_stamp()
        if stamp != self._stamp or not stamp:
            self._stamp = stamp
            self._hold_index()
            with suppress(StoreError):  # The index was caught halfway through a write.
                yield from self._new_records()
        now = time.time()
        for write in list(self._growing.values()):
            size = _size_on_disk(write.entry)
            if size > (write.whole or write.arrived or 0):
                was_known = write.premature
                write.whole, write.whole_at = size, now
                if not was_known:
                    yield write
            elif now - write.at > _FOLLOWED_SECONDS:
                del self._growing[write.entry.id]

    def _new_records(self) -> Iterator[Write]:
        latest = {entry.id: entry for entry in self._store.entries()}
        for entry in latest.values():
            if entry.flaw or entry.traits & Trait.TEMPORARY or not entry.recorded:
                continue
            if self._known.get(entry.id) == (entry.recorded, entry.size):
                continue
            self._known[entry.id] = (entry.recorded, entry.size)
            write = Write(time.time(), entry, entry.size)
            if entry.path and not entry.cell:
                write.arrived = _size_on_disk(entry)
                if write.arrived < (entry.size or 0):
                    write.whole = entry.size
                self._growing[entry.id] = write
            self.writes.append(write)
            yield write

    def _index_stamp(self) -> str:
        index = self._store.info.index
        return database_stamp(index) if index else ""

    def _hold_index(self) -> None:
        """While we hold the old index open, no replacement can get its inode number."""
        info = self._store.info
        if not info.index:
            return
        with suppress(OSError):
            descriptor, status = open_regular(info.index)
            before, self._status = self._status, status
            self.close()
            self._old_index = descriptor
            same_file = before and before.st_ino == status.st_ino
            if info.saved_whole and before and same_file and before.st_mtime != status.st_mtime:
                self.rewrites_in_place += 1


def _size_on_disk(entry: Entry) -> int:
    """Return the size of the entry's file, or else of the temporary file that will become it."""
    for suffix in ("", *TEMPORARY_SUFFIXES):
        with suppress(OSError, ValueError):
            return os.stat(f"{entry.path}{suffix}").st_size
    return 0
