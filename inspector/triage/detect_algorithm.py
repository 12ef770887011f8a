"""Works out by trial which algorithm made a store's bare digests."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from inspector.content.hashing import CHUNK, digest_of, is_available, new_hasher
from inspector.content.prefix import PrefixSearch
from inspector.model.digest import UNKNOWN, Digest, algorithms_to_try
from inspector.model.entry import Entry
from inspector.origins.base import OriginError
from inspector.triage.evidence.cached_copy import open_cached
from inspector.triage.job import EXPECTED, RECORDED, Job

_SAMPLES = 200
_TRIED = 12
_ENOUGH_TO_DOUBT = 3
_HUGE = 1 << 62


class AlgorithmDetector:
    def __init__(self) -> None:
        self.answers: dict[tuple[str, int], str] = {}
        self.notes: dict[tuple[str, int], str] = {}
        self._samples: dict[tuple[str, int], list[tuple[Entry, str]]] = {}
        self._proved: set[tuple[str, int]] = set()

    def note(self, entry: Entry) -> None:
        for role, digest in ((RECORDED, entry.recorded), (EXPECTED, entry.expected)):
            if digest and not digest.algorithm:
                question = role, len(digest.hex)
                samples = self._samples.setdefault(question, [])
                if len(samples) < _SAMPLES and question not in self._proved:
                    samples.append((entry, digest.hex))

    def run(self, job: Job) -> bool:
        """Settle what the entries noted since the last run can. Whether an answer changed."""
        before = dict(self.answers)
        for question, samples in self._samples.items():
            if samples:
                self._settle(question, samples, job)
        self._samples.clear()
        return any(self.answers[question] != answer for question, answer in before.items())

    def _settle(
        self, question: tuple[str, int], samples: list[tuple[Entry, str]], job: Job
    ) -> None:
        role, digits = question
        candidates = [name for name in algorithms_to_try(digits) if is_available(name)]
        found, tried = _by_what_is_known(samples, candidates), 0
        for entry, wanted in sorted(samples, key=lambda sample: _likely_size(sample[0])):
            if found or tried == _TRIED:
                break
            with suppress(OSError, OriginError):
                found, read = _by_reading(entry, wanted, candidates, job)
                tried += read
        hashes = f"{role} hashes of {digits} digits"
        if found:
            self._proved.add(question)
            self.answers[question] = found
            self.notes[question] = f"The {hashes} name no algorithm; a trial shows {found}."
        elif tried >= _ENOUGH_TO_DOUBT or not candidates:
            self.answers[question] = UNKNOWN
            self.notes[question] = f"The algorithm of the {hashes} is unknown: say --algorithm."
        elif question not in self.answers:
            # So few failures may well be real faults, which must not hide as "unknown".
            self.answers[question] = candidates[0]
            self.notes[question] = (
                f"The {hashes} name no algorithm; {candidates[0]} is assumed. "
                "Say --algorithm if it is another."
            )


def _by_what_is_known(samples: list[tuple[Entry, str]], candidates: Sequence[str]) -> str | None:
    """The hash of nothing gives an algorithm away, and so does an equal hash that names one."""
    of_nothing = {digest_of(b"", name) for name in candidates}
    known = {digest.hex: digest.algorithm for digest in of_nothing if not digest.weak}
    for entry, wanted in samples:
        for other in (entry.recorded, entry.expected):
            if other and other.algorithm and other.hex == wanted:
                return other.algorithm
        if wanted in known:
            return known[wanted]
    return None


def _likely_size(entry: Entry) -> int:
    """Small files are the cheapest to try, and empty ones tell nothing."""
    if entry.path and not entry.cell:
        try:
            return os.stat(entry.path).st_size or _HUGE
        except OSError:
            return _HUGE
    return entry.size or _HUGE - 1


def _by_reading(
    entry: Entry, wanted: str, candidates: Sequence[str], job: Job
) -> tuple[str | None, bool]:
    """The algorithm that gives `wanted` for the object or a prefix, and whether any was read."""
    read = False
    # The commonest alone first: it is nearly always the one, and the others are slow.
    for names, prefixes in ((candidates[:1], False), (candidates, True)):
        for size, chunks in _copies(entry, job):
            hashers = {name: new_hasher(name, size, entry.recipe) for name in names}
            searches = {
                name: PrefixSearch(Digest(name, wanted), entry.size, recipe=entry.recipe)
                for name in (names if prefixes and len(wanted) > 8 else ())
            }
            for chunk in chunks:
                read = True
                for hasher in hashers.values():
                    hasher.update(chunk)
                for search in searches.values():
                    search.update(chunk)
            for name in names:
                if hashers[name].hexdigest() == wanted or (
                    name in searches and searches[name].found
                ):
                    return name, True
    return None, read


def _copies(entry: Entry, job: Job) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The size and bytes of the cached copy, then of the origin's object."""
    if entry.path and os.path.exists(entry.path):
        with open_cached(entry) as held:
            yield held.size, iter(lambda: held.stream.read(CHUNK), b"")
    if job.has_origin:
        from inspector.triage.evidence.origin_object import find_object

        if isinstance(found := find_object(entry, job), tuple):
            with found[0].open(found[1]) as transfer:
                yield transfer.info.size or 0, transfer.chunks
