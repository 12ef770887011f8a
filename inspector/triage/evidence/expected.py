"""Hashes from an authority apart from the cache, given by `--expected`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from urllib.parse import unquote, urlsplit

from inspector.model.digest import Digest, algorithms_of_size
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import StoreError, UsageError
from inspector.model.text import mask_urls
from inspector.stores.base import StoreOptions
from inspector.stores.detect import open_store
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
        self._origin = _plain(origin).rstrip("/") + "/" if origin and "://" in origin else ""
        self._origin_folder = origin_folder
        self._lists: dict[str, _List] = {}
        self._locks: dict[str, Pins] = {}
        self._unmatched = dict.fromkeys(paths)
        self._doubts: dict[str, list[str]] = {_DISPUTED: [], _LEFT_OVER: [], _UNUSABLE: []}
        """For each warning, the keys of the first entries that it is about."""
        for path in paths:
            try:
                self._read(path)
            except StoreError as error:
                message = f"Cannot use --expected: {error.message}"
                raise UsageError(message, hint=error.hint) from None
        # A list made one folder higher, or on another machine, names everything under a prefix.
        ends = [end(each.by_name) for each in self._lists.values() for end in (min, max)]
        first, last = min(ends, default=""), max(ends, default="")
        shared = [
            at for at, char in enumerate(first) if char == "/" and last[: at + 1] == first[: at + 1]
        ]
        self._prefix = first[: shared[-1] + 1] if shared else ""

    @property
    def warning(self) -> str:
        sentences = [text.format(_some(keys)) for text, keys in self._doubts.items() if keys]
        if paths := ", ".join(self._unmatched):
            sentences.append(f"No name in {paths} matches an entry, so it settled nothing.")
        return " ".join(sentences)

    def of(self, entry: Entry) -> Digest | None:
        """The hash to compare `entry` with. None leaves it the one that its store gave it."""
        claims = self._claims(entry)
        if len(claims) > 1:
            claims = _distinct(claims)
            if len(set(map(_likely_algorithm, claims))) < len(claims):
                self._doubt(_DISPUTED, entry)
                return None
        if not claims:
            return None
        if own := _still_to_compare(entry):
            chosen = own
        elif len(claims) == 1:
            return claims[0]
        else:
            chosen = max(claims, key=lambda claim: _worth(claim, entry))
        if any(claim.hex != chosen.hex and not _is_implied(claim, entry) for claim in claims):
            self._doubt(_LEFT_OVER, entry)
        return chosen

    def _doubt(self, warning: str, entry: Entry) -> None:
        keys = self._doubts[warning]
        if len(keys) <= _NAMED and entry.key not in keys:
            keys.append(entry.key)

    def _claims(self, entry: Entry) -> list[Digest]:
        found = self._listed(entry) if self._lists else {}
        for path, pins in self._locks.items():
            if pinned := pins.of(entry):
                found[path] = list(pinned)
        claims: list[Digest] = []
        for path, digests in found.items():
            if path in self._unmatched:
                # A new one, since the console may be reading the old one for its warning.
                self._unmatched = {each: None for each in self._unmatched if each != path}
            claims += digests
        return claims

    def _listed(self, entry: Entry) -> dict[str, list[Digest]]:
        """What each list says of `entry`. A part of its name counts only if no list has it all."""
        name = _plain(entry.origin_name)
        there = self._origin_folder and os.path.join(self._origin_folder, name)
        names = {_plain(entry.key), name, *self._names_at_origin(entry)}
        found = {}
        for path, each in self._lists.items():
            if digests := each.of(names, (entry.path, there)):
                found[path] = digests
            elif not each.unusable.isdisjoint(names):
                self._doubt(_UNUSABLE, entry)
        if found:
            return found
        least = entry.tails[0] if entry.traits & Trait.NAMESAKE else 1
        guesses = [self._prefix + name, *_tails(name, least)]
        if entry.source and entry.tails and not self._is_at_origin(source := _plain(entry.source)):
            guesses += _tails(source, entry.tails[1])
        for guess in guesses:
            for path, each in self._lists.items():
                if guess in each.by_name:
                    found[path] = list(each.by_name[guess])
            if found:
                break
        return found

    def _names_at_origin(self, entry: Entry) -> Iterator[str]:
        """A list that the origin publishes knows nothing of the cache's own names."""
        if source := _plain(entry.source or ""):
            yield source
        if self._is_at_origin(source):
            yield unquote(source.removeprefix(self._origin))

    def _is_at_origin(self, source: str) -> bool:
        return bool(self._origin) and source.startswith(self._origin)

    def _read(self, path: str) -> None:
        if pins := read_lock_file(path):
            self._locks[path] = Pins(pins)
        elif pins is None and (listed := _List(path)).by_name:
            self._lists[path] = listed
        else:
            raise UsageError(
                f"--expected {path} holds no hashes.",
                hint="Give a checksum file, a package-lock.json or a uv.lock.",
            )


class _List:
    """One manifest or index, with every hash that it gives for each name."""

    def __init__(self, path: str) -> None:
        self.by_name: dict[str, tuple[Digest, ...]] = {}
        self.unusable: set[str] = set()
        for entry in open_store(path, StoreOptions(family=Family.CHECKSUM)).entries():
            if entry.flaw and entry.flaw.cause:
                raise UsageError(
                    f"--expected {path} is itself damaged. {entry.flaw.reason}",
                    hint="Get a whole copy of it.",
                )
            name = _plain(entry.key)
            if entry.recorded:
                self.by_name[name] = (*self.by_name.get(name, ()), entry.recorded)
            elif entry.flaw:
                self.unusable.add(name)
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        self._by_path: dict[str, tuple[Digest, ...]] = {}
        for name, digests in list(self.by_name.items()):
            place = os.path.normpath(os.path.join(folder, name))
            self._by_path[place] = self._by_path.get(place, ()) + digests
            self.by_name.setdefault(name.strip(), digests)

    def of(self, names: set[str], paths: Sequence[str | None]) -> list[Digest]:
        found: list[Digest] = []
        for name in names:
            found += self.by_name.get(name, ())
        for path in filter(None, paths):
            found += self._by_path.get(path, ())
        return found


def _distinct(claims: list[Digest]) -> list[Digest]:
    """Each value once, with its algorithm if any list names that."""
    named_last = sorted(claims, key=lambda claim: claim.algorithm)
    return list({claim.hex: claim for claim in named_last}.values())


def _likely_algorithm(digest: Digest) -> str:
    return digest.algorithm or next(iter(algorithms_of_size(len(digest.hex) // 2)), "")


def _still_to_compare(entry: Entry) -> Digest | None:
    """The store's own expected hash, unless the record stands for it."""
    stands_for_it = entry.traits & Trait.GIVEN or entry.expected == entry.recorded
    return None if stands_for_it else entry.expected


def _is_implied(claim: Digest, entry: Entry) -> bool:
    """Whether comparing the cached bytes with their record compares them with `claim` too."""
    return bool(entry.path and entry.recorded and claim.hex == entry.recorded.hex)


def _worth(claim: Digest, entry: Entry) -> tuple[bool, bool, int]:
    """A hash that can be held against the record always tells most, unless it only repeats it."""
    recorded = entry.recorded
    is_like_the_record = bool(recorded and _likely_algorithm(claim) == _likely_algorithm(recorded))
    return not _is_implied(claim, entry), is_like_the_record, len(claim.hex)


def _some(keys: list[str]) -> str:
    return ", ".join(map(mask_urls, keys[:_NAMED])) + (" and more" if keys[_NAMED:] else "")


def _plain(name: str) -> str:
    if "://" in name:
        return name.partition("#")[0].partition("?")[0]
    return name.replace("\\", "/").removeprefix("./")


def _tails(name: str, least: int) -> list[str]:
    """An absolute path or a URL may be listed by `least` of its last names, or by more."""
    if "://" in name:
        try:
            name = unquote(urlsplit(name).path)
        except ValueError:
            return []
    parts = name.split("/")
    starts = range(1, len(parts) + 1 - max(least, 1))
    return [] if parts[0] else ["/".join(parts[start:]) for start in starts]
