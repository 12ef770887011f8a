"""Reads an object from its origin once, and works out in passing how it differs from the cache."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from msgspec.structs import replace

from inspector.content.compare import Comparison, HoleScan
from inspector.content.hashing import Head, Sink, hash_chunks, needs_size, new_hasher
from inspector.content.prefix import PrefixSearch
from inspector.model.digest import Digest
from inspector.model.evidence import Reading
from inspector.model.format_check import FormatCheck
from inspector.model.verdict import Cause
from inspector.origins.base import ObjectInfo, OriginError
from inspector.system.files import stamp_at
from inspector.triage.evidence.cached_copy import format_name, open_cached, rival_sizes, with_doubt
from inspector.triage.evidence.origin_checksums import stated_reading
from inspector.triage.evidence.origin_object import OriginObject
from inspector.triage.evidence.spool import Spool

_HOLED = FormatCheck("it has zeros where the cached copy has data", Cause.ZERO_FILLED)


class OriginRead(NamedTuple):
    reading: Reading
    info: ObjectInfo
    framed: bool = True
    head: bytes = b""
    comparison: Comparison | None = None
    """How the cached copy differs from the object, if the two were compared."""


def download(
    target: OriginObject,
    *,
    compare: bool,
    seek_doubts: bool,
    accept_stated: bool = False,
    explain_record: bool = False,
    known_size: int | None = None,
) -> OriginRead:
    """Make one attempt to read the object. Raises `OriginError`.

    `compare` reads the cached copy alongside. `seek_doubts` examines the object as one that a
    repair may install. `accept_stated` lets the origin's own checksums stand in for the bytes.
    `explain_record` looks for the failed transfer that the record is the hash of.
    Only a second read has a `known_size`.
    """
    origin, entry = target.origin, target.entry
    recorded = target.evidence.record_of(entry)
    stamp = "" if origin.remote else stamp_at(target.address)
    with origin.open(target.address) as transfer, ExitStack() as stack:
        info = transfer.info
        _refuse_same_file(target, info)
        expected = target.evidence.expected_of(entry)
        if accept_stated and (stated := stated_reading(target, info, expected)):
            return OriginRead(stated, info)
        stated_algorithms = [info.checksum.algorithm] if info.checksum else []
        algorithms = list(dict.fromkeys([*target.algorithms, *stated_algorithms]))
        size = _size_for_hashing(target, algorithms, info)

        head, comparison, search, spool = Head(), None, None, None
        if compare:
            copy = stack.enter_context(open_cached(entry))
            comparison = Comparison(copy.stream, copy.size, known_size or info.size)
        if explain_record and recorded:
            search = _RecordSearch(target, recorded, size)
        if seek_doubts and origin.remote:
            spool = stack.enter_context(closing(Spool(format_name(entry), head)))
        sinks: list[Sink] = [each.update for each in (head, comparison, search, spool) if each]
        sinks.append(target.heartbeat.count)
        hashed = hash_chunks(transfer.chunks, algorithms, size, entry.recipe, sinks=sinks)

        reading = Reading(
            hashed.digests,
            hashed.size,
            info.mtime,
            stamp,
            address=target.address,
            prefix_bytes=search.prefix.found if search else None,
            zero_filled=search.is_hash_of_zeros if search else False,
            etag=info.etag,
            version=info.version,
        )
        # A first read that differs from the record is followed by a second, which seeks them.
        if seek_doubts and (known_size is not None or reading.has(recorded)):
            reading = _with_doubt(target, reading, comparison, spool)
    return OriginRead(reading, info, transfer.framed, head.data, comparison)


def _refuse_same_file(target: OriginObject, info: ObjectInfo) -> None:
    if info.inode and target.evidence.cached and target.entry.path:
        status = os.stat(target.entry.path)
        if info.inode == (status.st_dev, status.st_ino):
            raise OriginError(
                "The origin's object is the very same file as the cached one, so it proves nothing."
                " If the cache holds only hashes, say --family checksum."
            )


def _size_for_hashing(target: OriginObject, algorithms: Sequence[str], info: ObjectInfo) -> int:
    """Some hashes begin with the size. If the origin states none, an extra read finds it."""
    if info.size is None and any(needs_size(name, target.entry.recipe) for name in algorithms):
        with target.origin.open(target.address) as transfer:
            return sum(map(len, transfer.chunks))
    return info.size or 0


def _with_doubt(
    target: OriginObject, reading: Reading, comparison: Comparison | None, spool: Spool | None
) -> Reading:
    cached = target.evidence.cached
    cut_copy = cached.size if cached and comparison and comparison.cause is Cause.TRUNCATED else 0
    if spool:
        check, doubt = spool.find_doubt(rival_sizes(reading, cut_copy))
        reading = replace(reading, shape=check, doubt=doubt)
    else:
        at_origin = replace(target.entry, path=target.address, cell=None)
        reading = with_doubt(at_origin, reading, target.heartbeat, cut_copy)
    if comparison and comparison.origin_is_holed and not reading.doubt:
        return replace(reading, doubt=_HOLED)
    return reading


class _RecordSearch:
    """Finds out whether a record is the hash of a prefix of the object, or of as many zeros."""

    def __init__(self, target: OriginObject, recorded: Digest, size: int) -> None:
        entry = target.entry
        self.prefix = PrefixSearch(recorded, entry.size, deep=target.job.deep, recipe=entry.recipe)
        self._recorded, self._holes = recorded, HoleScan()
        self._zeros_hasher = new_hasher(recorded.algorithm, size, entry.recipe)

    def update(self, chunk: bytes) -> None:
        self.prefix.update(chunk)
        if self.prefix.found is None:
            zeros = bytes(len(chunk))
            self._zeros_hasher.update(zeros)
            self._holes.update(zeros, bytes(chunk))

    @property
    def is_hash_of_zeros(self) -> bool:
        return self._zeros_hasher.hexdigest() == self._recorded.hex and self._holes.proven
