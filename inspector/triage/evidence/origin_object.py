"""Asks an origin what an entry's object really is."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from msgspec.structs import replace

from inspector.content.compare import Comparison, HoleScan
from inspector.content.hashing import Hasher, needs_size, new_hasher
from inspector.content.prefix import PrefixSearch
from inspector.model.digest import Digest
from inspector.model.entry import Entry, Trait
from inspector.model.evidence import Evidence, FailureKind, Obstacle, Reading
from inspector.model.format_check import FormatCheck
from inspector.model.text import mask_urls
from inspector.model.verdict import Cause
from inspector.origins.base import (
    ObjectAbsentError,
    ObjectChangingError,
    ObjectInfo,
    Origin,
    OriginError,
    OriginUnreachableError,
)
from inspector.origins.folder import FolderOrigin, Match
from inspector.origins.registry import open_origin, origin_for_record
from inspector.origins.retry import with_retries
from inspector.system.files import stamp_at
from inspector.triage.evidence.cached_copy import (
    Sink,
    format_name,
    open_cached,
    rival_sizes,
    with_doubt,
)
from inspector.triage.evidence.origin_checksums import stated_reading
from inspector.triage.evidence.spool import Spool
from inspector.triage.job import Heartbeat, Job

_HEAD = 4096
_HTML = re.compile(rb"(?is)\W*(?:<!--.*?-->\s*)?<(?:!doctype\s+html|html|head|body|form)\b")
_PAGE_ENDINGS = (".html", ".htm", ".xhtml", ".php", "/")
_HOLED = FormatCheck("it has zeros where the cached copy has data", Cause.ZERO_FILLED)
_SAME_FILE = (
    "The origin's object is the very same file as the cached one, so it proves nothing. "
    "If the cache holds only hashes, say --family checksum."
)


@dataclass
class OriginEvidence:
    reading: Reading | None = None
    obstacle: Obstacle | None = None
    expected: Digest | None = None
    """The hash that the origin states for its object."""
    difference: Cause | None = None
    failed_transfer: bool = False


def find_object(entry: Entry, job: Job) -> tuple[Origin, str] | Obstacle | None:
    """The origin to ask about `entry`, and the address there. None if none is to be asked."""
    if entry.traits & Trait.FOREIGN and job.origin is not None and not job.any_source:
        return _foreign(entry.source)
    if not job.has_origin or entry.traits & (Trait.MUTABLE | Trait.OBSERVED):
        return None
    source = entry.source
    if job.origin is not None:
        origin = open_origin(job.origin)
        whence = source or _local_key(entry)
        if whence and not job.any_source and origin.is_foreign(whence):
            return _foreign(whence)
        if address := origin.locate(entry.origin_name, source):
            return origin, address
    own = origin_for_record(source) if source and job.online else None
    if own and (address := own.locate(entry.origin_name, source)):
        return own, address
    if job.origin is not None:
        return Obstacle(FailureKind.FAILED, "Its key names nothing inside the origin.")
    if source:
        return Obstacle(FailureKind.FAILED, "Its recorded source cannot be read: name an --origin.")
    if entry.traits & (Trait.ADDRESSED | Trait.GIVEN):
        return None  # a tool's cache rightly holds some things that were made here
    return Obstacle(
        FailureKind.FAILED, "It records no source for --online to ask: name an --origin."
    )


def _local_key(entry: Entry) -> str | None:
    """In a checksum cache, a key that is a place on this machine says where it was recorded."""
    key = entry.key
    here = entry.path is None and key.startswith("/") and key.count("/") > 1
    return key if here and os.path.isdir(os.path.dirname(key)) else None


def _foreign(source: str | None) -> Obstacle:
    whence = f"{mask_urls(source)}, not" if source else "another origin, not"
    reason = f"It was recorded from {whence} the origin under check."
    return Obstacle(FailureKind.FOREIGN, f"{reason} If one mirrors the other, say --any-source.")


class OriginObject:
    """One entry's object at its origin."""

    def __init__(
        self, entry: Entry, origin: Origin, address: str, job: Job, heartbeat: Heartbeat
    ) -> None:
        self._entry, self._origin, self._address = entry, origin, address
        self._job, self._heartbeat = job, heartbeat

    def testify(self, algorithms: Sequence[str], evidence: Evidence) -> OriginEvidence:
        """Read the object; where it disagrees, read it again, to be sure and to see how."""
        self._algorithms, self._cached = algorithms, evidence.cached
        self._recorded = evidence.record_of(self._entry)
        self._authority = evidence.authority_of(self._entry)
        if writer := self._job.busy.get(self._address):
            return self._hindered(FailureKind.CHANGING, f"Its object is being written by {writer}.")
        self._heartbeat.waiting = self._origin.remote
        try:
            return self._testify(evidence.expected_of(self._entry))
        except ObjectAbsentError as error:
            return self._hindered(FailureKind.ABSENT, error.message)
        except ObjectChangingError as error:
            return self._hindered(FailureKind.CHANGING, error.message)
        except OriginUnreachableError as error:
            return self._hindered(FailureKind.UNREACHABLE, str(error))
        except OriginError as error:
            return self._hindered(FailureKind.FAILED, str(error))
        finally:
            self._heartbeat.waiting = False

    def _testify(self, given: Digest | None) -> OriginEvidence:
        cached, recorded = self._cached, self._recorded
        self._compare = cached is not None and not cached.has(recorded)
        self._search, self._size = False, None
        # An object that agrees with the record is read only once, and may yet be installed.
        wanted = self._compare or (not cached and bool(self._entry.path or self._job.deep))
        unvouched = wanted and recorded is not None and recorded != self._authority
        first = with_retries(lambda: self._read(self._may_be_settled(), given, unvouched))
        if first.reading.stated:
            return OriginEvidence(first.reading)
        reading, stated = first.reading, first.info.checksum
        agrees = reading.has(recorded) if recorded else reading.same_bytes(cached)
        if not agrees and not stated and (claimed := self._stated(first.info, None)):
            # An ETag that is the hash of the cache's bytes is no chance value, so it may accuse.
            stated = claimed.digests[0]
        expected = given or stated
        if not reading.size and not agrees and self._origin.silent_when_absent:
            raise OriginError("The origin gave no bytes for it: it is either absent or empty.")
        if not first.framed and not reading.has(expected):
            raise OriginError("The origin states no length, so our download may have been cut off.")
        verbatim = agrees and self._entry.traits & Trait.VERBATIM
        page = None if verbatim or reading.has(expected) else self._error_page(first.head)
        if page and agrees and self._origin.remote:
            shape = FormatCheck(page, Cause.ERROR_PAGE)
            reading = replace(reading, shape=shape, doubt=shape)
        elif page and not agrees:
            raise OriginError(f"The origin gives an error page for it: {page}.")
        # Only a read that knows the object's size can see a retry appended to the copy.
        may_be_doubled = first.info.size is None and cached and cached.size > reading.size
        if agrees and (expected is None or reading.has(expected)) and not may_be_doubled:
            return _testimony(reading, stated, first)
        self._compare, self._search, self._size = cached is not None, not agrees, reading.size
        second = with_retries(lambda: self._read(look_into=not reading.has(self._authority)))
        if second.reading.digests != reading.digests:
            if _validators(second.info) != _validators(first.info):
                raise ObjectChangingError("The origin's object changed while it was being read.")
            raise OriginError("The origin gives different bytes each time.")
        doubtful = not (reading.has(expected) or self._entry.traits & Trait.VERBATIM)
        if doubtful and not second.reading.prefix_bytes and self._is_a_stray_page(first.head):
            raise OriginError(
                "The origin gives a web page for it, such as one that asks to log in."
            )
        if not agrees and not reading.has(expected) and self._may_be_another(second):
            raise OriginError(
                f"The origin's {self._address} differs, but only the end of its name fits, so it "
                "may be another object.",
                hint="Give an origin that keeps the folders of the recorded names.",
            )
        return _testimony(second.reading, stated, second)

    def _may_be_another(self, read: _Read) -> bool:
        """Whether a file that differs from the record may only share its name with the object."""
        entry, origin, cached = self._entry, self._origin, self._cached
        if not isinstance(origin, FolderOrigin) or read.reading.same_bytes(cached):
            return False
        match = origin.match_of(self._address, entry.origin_name, entry.source, entry.tails)
        if match is Match.SHORT and not entry.traits & Trait.NAMESAKE:
            # The same first bytes show the same object, except among namesakes, which begin alike.
            is_cut = cached and cached.size and read.difference is Cause.TRUNCATED
            return not (read.reading.prefix_bytes or is_cut)
        return match is not Match.SURE

    def _is_a_stray_page(self, head: bytes) -> bool:
        """Whether a server answers with HTML, though nothing suggests that the object is HTML."""
        named = format_name(self._entry).lower().endswith(_PAGE_ENDINGS)
        if named or not self._origin.remote or not _HTML.match(head):
            return False
        if not self._cached:
            return True
        with open_cached(self._entry) as held:
            return not _HTML.match(held.stream.read(_HEAD))

    def _may_be_settled(self) -> bool:
        """Whether the origin's word may stand for a download. A fault is always downloaded."""
        lost = self._entry.path is not None and self._cached is None
        return self._origin.states_hashes and not self._job.deep and not lost

    def _stated(self, info: ObjectInfo, expected: Digest | None) -> Reading | None:
        hashes = (self._recorded, expected, *self._entry.other_hashes)
        wanted = [digest for digest in hashes if digest]
        return stated_reading(
            self._entry, self._cached, wanted, self._origin, self._address, info, self._heartbeat
        )

    def _read(
        self, on_its_word: bool = False, expected: Digest | None = None, look_into: bool = False
    ) -> _Read:
        """`look_into`: seek doubts about it too, since a repair may take it for the object."""
        entry, recorded = self._entry, self._recorded
        stamp = "" if self._origin.remote else stamp_at(self._address)
        with self._origin.open(self._address) as transfer, ExitStack() as stack:
            info = transfer.info
            self._refuse_same_file(info)
            if on_its_word and (settled := self._stated(info, expected)):
                return _Read(settled, info, True, b"")
            stated = [info.checksum.algorithm] if info.checksum else []
            names = list(dict.fromkeys([*self._algorithms, *stated]))
            size = self._size_for(names, info)
            hashers = [new_hasher(name, size, entry.recipe) for name in names]
            sinks: list[Sink] = [hasher.update for hasher in hashers]
            comparison = search = zeros = spool = None
            if self._compare:
                held = stack.enter_context(open_cached(entry))
                comparison = Comparison(held.stream, held.size, self._size or info.size)
                sinks.append(comparison.update)
            if self._search and recorded:
                search = PrefixSearch(
                    recorded, entry.size, deep=self._job.deep, recipe=entry.recipe
                )
                zeros = _ZerosInstead(new_hasher(recorded.algorithm, size, entry.recipe), search)
                sinks += [search.update, zeros.update]
            if look_into and self._origin.remote:
                spool = stack.enter_context(closing(Spool(format_name(entry))))
                sinks.append(spool.update)
            head, total = b"", 0
            for chunk in transfer.chunks:
                head += chunk[: _HEAD - len(head)]
                total += len(chunk)
                for sink in sinks:
                    sink(chunk)
                self._heartbeat.beat(len(chunk))
            reading = Reading(
                tuple(map(Digest, names, [hasher.hexdigest() for hasher in hashers])),
                total,
                info.mtime,
                stamp,
                address=self._address,
                prefix_bytes=search.found if search else None,
                zero_filled=bool(zeros and recorded and zeros.explain(recorded)),
                etag=info.etag,
                version=info.version,
            )
            read = _Read(reading, info, transfer.framed, head)
            if comparison:
                read.difference = comparison.cause
                read.failed_transfer = comparison.is_failed_transfer
            # A first read that differs from the record is followed by a second.
            if look_into and (self._size is not None or reading.has(recorded)):
                read.reading = self._with_doubt(reading, comparison, spool)
        return read

    def _with_doubt(
        self, reading: Reading, comparison: Comparison | None, spool: Spool | None
    ) -> Reading:
        is_cut = comparison is not None and comparison.cause is Cause.TRUNCATED
        cut_copy = self._cached.size if self._cached and is_cut else 0
        if spool:
            shape, doubt = spool.find_doubt(rival_sizes(reading, cut_copy))
            reading = replace(reading, shape=shape, doubt=doubt)
        else:
            there = replace(self._entry, path=self._address, cell=None)
            reading = with_doubt(there, reading, self._heartbeat, cut_copy)
        if comparison and comparison.origin_is_holed and not reading.doubt:
            return replace(reading, doubt=_HOLED)
        return reading

    def _size_for(self, algorithms: Sequence[str], info: ObjectInfo) -> int:
        if info.size is not None or not any(
            needs_size(name, self._entry.recipe) for name in algorithms
        ):
            return info.size or 0
        with self._origin.open(self._address) as transfer:
            return sum(map(len, transfer.chunks))

    def _refuse_same_file(self, info: ObjectInfo) -> None:
        if info.inode and self._cached and self._entry.path:
            status = os.stat(self._entry.path)
            if info.inode == (status.st_dev, status.st_ino):
                raise OriginError(_SAME_FILE)

    def _error_page(self, head: bytes) -> str | None:
        from inspector.content.formats import error_page

        return error_page(head, format_name(self._entry))

    def _hindered(self, kind: FailureKind, reason: str) -> OriginEvidence:
        return OriginEvidence(obstacle=Obstacle(kind, reason, self._address))


@dataclass
class _Read:
    reading: Reading
    info: ObjectInfo
    framed: bool
    head: bytes
    difference: Cause | None = None
    failed_transfer: bool = False


def _testimony(reading: Reading, stated: Digest | None, read: _Read) -> OriginEvidence:
    # An upload that was cut off gets a checksum too, so an origin cannot clear its own object.
    expected = None if reading.doubt and reading.has(stated) else stated
    return OriginEvidence(reading, None, expected, read.difference, read.failed_transfer)


class _ZerosInstead:
    """Finds out whether a record is the hash of zeros that stood in for the object's data."""

    def __init__(self, hasher: Hasher, search: PrefixSearch) -> None:
        self._hasher, self._search, self._holes = hasher, search, HoleScan()

    def update(self, chunk: bytes | memoryview) -> None:
        if self._search.found is not None:
            return  # the record is explained already
        zeros = bytes(len(chunk))
        self._hasher.update(zeros)
        self._holes.update(zeros, bytes(chunk))

    def explain(self, recorded: Digest) -> bool:
        return self._hasher.hexdigest() == recorded.hex and self._holes.proven


def _validators(info: ObjectInfo) -> object:
    return info.version or info.etag or (info.inode and (info.mtime, info.size))
