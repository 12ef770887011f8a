"""Chooses the hash to expect of an entry, among those that the files of `--expected` give."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from inspector.model.digest import Digest, algorithms_of_size
from inspector.model.entry import Entry, Trait
from inspector.model.errors import StoreError, UsageError
from inspector.model.text import mask_urls
from inspector.triage.evidence.expected_lists import HashList, HashLists
from inspector.triage.evidence.lock_files import Pins, read_lock_file

_DISPUTED = "The expected hashes disagree about {}, so they settle nothing there."
_LEFT_OVER = (
    "Only one of several expected hashes was compared for {}. "
    "To compare the others, give one list, in one algorithm, at a time."
)
_UNUSABLE = "An expected list names {} with no hash that can be used."
_NAMED = 3


class Expectations:
    def __init__(
        self, paths: Sequence[str], origin_folder: str | None = None, origin: str | None = None
    ) -> None:
        self._locks: dict[str, Pins] = {}
        self._matched: set[str] = set()
        self._paths = list(dict.fromkeys(paths))
        self._warned: dict[str, list[str]] = {_DISPUTED: [], _LEFT_OVER: [], _UNUSABLE: []}
        """For each warning, the keys of the first entries that it is about."""
        lists = {}
        for path in self._paths:
            try:
                if pins := read_lock_file(path):
                    self._locks[path] = Pins(pins)
                elif pins is None and (listed := HashList(path)).by_name:
                    lists[path] = listed
                else:
                    hint = "Give a checksum file, a package-lock.json or a uv.lock."
                    raise UsageError(f"--expected {path} holds no hashes.", hint=hint)
            except StoreError as error:
                message = f"Cannot use --expected: {error.message}"
                raise UsageError(message, hint=error.hint) from None
        self._lists = HashLists(lists, origin_folder, origin, partial(self._warn, _UNUSABLE))

    @property
    def warning(self) -> str:
        sentences = [text.format(_some(keys)) for text, keys in self._warned.items() if keys]
        if paths := ", ".join(path for path in self._paths if path not in self._matched):
            sentences.append(f"No name in {paths} matches an entry, so it settled nothing.")
        return " ".join(sentences)

    def of(self, entry: Entry) -> Digest | None:
        """The hash to compare `entry` with. With None, it keeps the one that its store gave it."""
        claims = self._claims(entry)
        if not claims:
            return None
        if len(claims) > 1:
            claims = _distinct(claims)
            if len(set(map(_likely_algorithm, claims))) < len(claims):
                self._warn(_DISPUTED, entry)
                return None
        chosen = _still_to_compare(entry)
        if not chosen and len(claims) == 1:
            return claims[0]
        chosen = chosen or max(claims, key=lambda claim: _worth(claim, entry))
        if any(claim.hex != chosen.hex and not _is_implied(claim, entry) for claim in claims):
            self._warn(_LEFT_OVER, entry)
        return chosen

    def _warn(self, warning: str, entry: Entry) -> None:
        keys = self._warned[warning]
        if len(keys) <= _NAMED and entry.key not in keys:
            keys.append(entry.key)

    def _claims(self, entry: Entry) -> list[Digest]:
        found = self._lists.of(entry)
        for path, pins in self._locks.items():
            if pinned := pins.of(entry):
                found[path] = pinned
        self._matched.update(found)
        return [digest for digests in found.values() for digest in digests]


def _distinct(claims: list[Digest]) -> list[Digest]:
    """Each value once, with its algorithm if any list names that."""
    named_last = sorted(claims, key=lambda claim: claim.algorithm)
    return list({claim.hex: claim for claim in named_last}.values())


def _likely_algorithm(digest: Digest) -> str:
    return digest.algorithm or next(iter(algorithms_of_size(len(digest.hex) // 2)), "")


def _still_to_compare(entry: Entry) -> Digest | None:
    """The store's own expected hash, unless comparing the record covers it."""
    stands_for_it = entry.traits & Trait.GIVEN or entry.expected == entry.recorded
    return None if stands_for_it else entry.expected


def _is_implied(claim: Digest, entry: Entry) -> bool:
    """Whether comparing the cached bytes with their record compares them with `claim` too."""
    return bool(entry.path and entry.recorded and claim.hex == entry.recorded.hex)


def _worth(claim: Digest, entry: Entry) -> tuple[bool, bool, int]:
    """Ranks claims. One in the record's algorithm tells most, unless it only repeats the record."""
    recorded = entry.recorded
    is_like_the_record = bool(recorded and _likely_algorithm(claim) == _likely_algorithm(recorded))
    return not _is_implied(claim, entry), is_like_the_record, len(claim.hex)


def _some(keys: list[str]) -> str:
    return ", ".join(map(mask_urls, keys[:_NAMED])) + (" and more" if keys[_NAMED:] else "")
