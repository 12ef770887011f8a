"""One record of a store, with every fact that the layers above need about it."""

from __future__ import annotations

from enum import StrEnum
from typing import Final

from msgspec import Struct

from inspector.model.digest import Digest
from inspector.model.verdict import Cause


class Trait:
    """Bits of `Entry.traits`. Plain integers, since they are tested for every entry."""

    ADDRESSED: Final = 1
    """The owner finds or checks the bytes by the recorded hash, so other bytes are damage."""
    GIVEN: Final = 2
    """The recorded hash comes from an authority apart from the cache, and counts as expected."""
    ONLY_COPY: Final = 4
    """Nothing is known to be able to bring the bytes back."""
    DOWNLOAD: Final = 8
    """The bytes were downloaded, so their format is always checked."""
    TEMPORARY: Final = 16
    """A temporary file of a transfer."""
    RESUMABLE: Final = 32
    """The owner can resume this temporary file."""
    SELF_HEALING: Final = 64
    """The owner drops or rehashes it when its validator changes or the origin loses it."""
    MUTABLE: Final = 128
    """The origin may rightly serve other bytes under the same name, so it is not compared."""
    FOUND_BY_FILE: Final = 256
    """It is an entry only because its file exists: if the file vanishes, so does the entry."""
    LOCKED: Final = 512
    """The owner holds its lock and is at work on it, so a fault seen now proves nothing."""
    LAPSED: Final = 1024
    """The store can tell by itself that the owner will drop or rehash it."""
    OBSERVED: Final = 2048
    """`path` is the object that the record describes, not a cached copy: it is never moved."""
    SIZE_GIVEN: Final = 4096
    """The origin stated `size`, so bytes of that length need not be decompressed to be trusted."""
    FOREIGN: Final = 8192
    """The store can tell that it belongs to another origin than the one under check."""
    VERBATIM: Final = 16384
    """The bytes are whatever a caller handed over: no format counts against their hash."""
    NAMESAKE: Final = 32768
    """Another object of the store has the same base name in its URL or path."""
    AS_RECEIVED: Final = 65536
    """The record is the hash of a transfer that was complete. Given as `expected` too, it shows
    what the origin held then, but not that this was whole."""


class Family(StrEnum):
    CONTENT = "content"
    """Holds the bytes."""
    CHECKSUM = "checksum"
    """Holds only hashes of objects that live elsewhere."""


class Flaw(Struct, frozen=True, gc=False):
    """Why the store could not make an ordinary entry of something."""

    reason: str
    """A whole sentence."""
    cause: Cause | None = None
    """With a cause the entry is `damaged` (a torn index); without, it is `unverifiable`."""


class Cell(Struct, frozen=True, array_like=True, gc=False):
    """Bytes that lie in one cell of the SQLite database at the entry's `path`."""

    table: str
    column: str
    locator: str
    """The row's key columns, as `system.rows.encode_row` writes them."""


Recipe = tuple[tuple[int, str], ...]
"""Texts that the owner hashes among the bytes, each before the byte at its offset (-1: after the
last). `{size}` in a text stands for the number of bytes."""


class Entry(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Text that was not UTF-8 is held as `os.fsdecode` holds it. Times are epoch seconds."""

    id: str
    """Unique in its store, and the same after other records come or go."""
    key: str
    """The name that a person recognises, as the store spells it."""
    recorded: Digest | None = None
    path: str | None = None
    """The absolute, normalised path of the cached bytes. None in a checksum cache."""
    traits: int = 0
    raw: str = ""
    """The record as the store holds it."""
    size: int | None = None
    """The size that the record claims."""
    written_at: float | None = None
    """When the record says that it was written."""
    source: str | None = None
    """The URL or absolute path that the record says the object came from."""
    writer: str | None = None
    """The agent, host or process that the record names."""
    object_mtime: float | None = None
    """A validator: the object's mtime as the record saw it."""
    etag: str | None = None
    """A validator: the object's ETag as the record saw it."""
    version: str | None = None
    """A validator: the object's version id as the record saw it."""
    name: str | None = None
    """The object's name at an origin, where that is not `key`."""
    part: str = ""
    """The part of the store that lists it: see `Store.part_touched_by`."""
    listed_at: float | None = None
    """The mtime of the file that lists it, in a store that has many such files."""
    locator: str = ""
    """Whatever the store needs, beside `id`, to find the record again."""
    flaw: Flaw | None = None
    expected: Digest | None = None
    """A hash that the store has from an authority apart from the cache, beside its record."""
    format: str = ""
    """A file name ending that says what the bytes should be (".json"), where `key` does not."""
    cell: Cell | None = None
    recipe: Recipe = ()
    also: tuple[str, ...] = ()
    """Other algorithms by which the owner may have made the same record."""
    tails: tuple[int, ...] = ()
    """How many last names of `origin_name` and of `source` tell it from the store's others."""
    other_hashes: tuple[Digest, ...] = ()
    """Further hashes that the store holds of the same bytes. Each must hold, as `recorded` must."""

    @property
    def origin_name(self) -> str:
        return self.key if self.name is None else self.name

    @property
    def has_validator(self) -> bool:
        return bool(self.etag or self.version) or self.object_mtime is not None
