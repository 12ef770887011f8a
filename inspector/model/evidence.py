"""What was seen of one entry. Judging needs this and the entry, and nothing else."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Trait
from inspector.model.format_check import FormatCheck, is_whole
from inspector.model.verdict import Cause


class Reading(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One complete read of the cached bytes, or of the object at its origin."""

    digests: tuple[Digest, ...]
    """First in the record's algorithm, then in the expected hash's."""
    size: int
    mtime: float | None = None
    stamp: str = ""
    links: int = 1
    address: str = ""
    """Where an origin holds it. It may hold secrets."""
    shape: FormatCheck | None = None
    prefix_bytes: int | None = None
    """The recorded hash is that of this many of its first bytes."""
    zero_filled: bool = False
    """Cached bytes: they look zero-filled. An origin's: the record is the hash of as many zeros."""
    etag: str | None = None
    version: str | None = None
    stated: bool = False
    """The origin stated these hashes, and nothing was downloaded."""
    doubt: FormatCheck | None = None
    """Why they may not be the true object. It is sought only where a repair might use them."""

    @property
    def is_whole(self) -> bool:
        return is_whole(self.shape)

    @property
    def is_broken(self) -> bool:
        return self.shape is not None and self.shape.cause is not None

    def has(self, digest: Digest | None) -> bool:
        return digest in self.digests

    def same_bytes(self, other: Reading | None) -> bool:
        return other is not None and any(map(other.has, self.digests))


class FailureKind(StrEnum):
    ABSENT = "absent"
    CHANGING = "changing"
    FOREIGN = "foreign"
    UNREACHABLE = "unreachable"
    FAILED = "failed"


class Side(StrEnum):
    CACHED = "cached"
    ORIGIN = "origin"


class Obstacle(Struct, frozen=True, array_like=True, gc=False):
    """Why a read that was wanted was not made."""

    kind: FailureKind
    reason: str
    """A whole sentence."""
    address: str = ""


class Evidence(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    at: float
    cached: Reading | None = None
    recorded: Digest | None = None
    """The record with its algorithm, where the entry left that open."""
    thorough: bool = False
    """The format of the cached bytes was checked to the end."""
    origin: Reading | None = None
    expected: Digest | None = None
    cached_obstacle: Obstacle | None = None
    origin_obstacle: Obstacle | None = None
    difference: Cause | None = None
    """How the cached bytes differ from the origin's."""
    listed_at: float | None = None
    """When the owner last wrote the file that holds the record."""
    twin: str | None = None
    """The key of another entry, whose record the fresh hash equals."""
    deep: bool = False
    failed_transfer: bool = False
    """The cached bytes are a cut, holed or doubled form of the origin's."""
    expects_nothing: bool = False
    """The expected hash is that of no bytes at all."""
    unasked: bool = False
    """An origin was named, and has no fixed object to compare with this entry."""
    seen_changed: tuple[Side, ...] = ()
    """What earlier checks saw change after this very record."""

    def record_of(self, entry: Entry) -> Digest | None:
        return self.recorded or entry.recorded

    def expected_of(self, entry: Entry) -> Digest | None:
        return self.expected or (self.record_of(entry) if entry.traits & Trait.GIVEN else None)

    def authority_of(self, entry: Entry) -> Digest | None:
        """The expected hash, if it outranks every doubt about the bytes that have it."""
        expected = self.expected_of(entry)
        is_own = entry.traits & Trait.AS_RECEIVED and expected == self.record_of(entry)
        return None if is_own else expected

    def fresh_of(self, entry: Entry) -> Reading | None:
        return self.cached if entry.path else self.origin

    def kind(self, kind: FailureKind) -> Obstacle | None:
        for obstacle in (self.cached_obstacle, self.origin_obstacle):
            if obstacle and obstacle.kind is kind:
                return obstacle
        return None


def write_time(entry: Entry, evidence: Evidence | None) -> tuple[float | None, str]:
    """When the entry was written, and what says so."""
    if entry.written_at is not None:
        return entry.written_at, "its record"
    if evidence and evidence.cached and evidence.cached.mtime is not None:
        return evidence.cached.mtime, "its file's mtime"
    if entry.object_mtime is not None:
        return entry.object_mtime, "the mtime in its record"
    return None, ""
