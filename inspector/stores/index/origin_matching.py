"""Works out how much of each URL or path must match in a folder origin, to name that object.

A folder may mirror `https://host/pub/a/x.tar` as `a/x.tar` or as `x.tar`. The tail of a URL is
the last names that tell it from the store's other URLs.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from inspector.model.entry import Entry, Trait
from inspector.origins.key_paths import host_of, is_rooted, local_path, names_in
from inspector.stores.common.listed_files import is_inside

_BYTES_HELD, _BYTES_OF_AN_ENTRY = 16 << 20, 600


class Tails:
    """Marks the entries of one store with how a folder origin must name them."""

    def __init__(self, sample: Iterable[Entry], origin: str | None) -> None:
        self._sample, self._origin = sample, origin
        self._addresses: tuple[_Addresses, _Addresses] | None = None
        """The names and the sources of all the entries, as `mark_all` last found them."""

    def mark_all(self, read: Callable[[], Iterator[Entry]]) -> Iterator[Entry]:
        """A mark depends on every entry, so a store too large to hold in memory is read twice."""
        if not self._origin or not self._name_places_outside(self._origin):
            return read()
        names, sources, held, room = _Addresses(), _Addresses(), [], _BYTES_HELD
        for entry in read():
            names.add(entry.origin_name)
            if entry.source != entry.origin_name:
                sources.add(entry.source)
            room -= _BYTES_OF_AN_ENTRY + len(entry.raw)
            if room >= 0:
                held.append(entry)
        self._addresses = names, sources
        return map(self.mark, held if room >= 0 else read())

    def mark(self, entry: Entry) -> Entry:
        if self._addresses is None:
            return entry
        (names, sources), name, source = self._addresses, entry.origin_name, entry.source
        name_tail, name_is_shared = source_tail, source_is_shared = names.tail_of(name)
        if source != name:
            source_tail, source_is_shared = sources.tail_of(source)
        namesake = Trait.NAMESAKE if name_is_shared or source_is_shared else 0
        return replace(entry, traits=entry.traits | namesake, tails=(name_tail, source_tail))

    def _name_places_outside(self, origin: str) -> bool:
        """Whether the origin is a folder, and the records name places outside it."""
        folder = local_path(origin) or os.path.abspath(origin)
        texts = (text for each in self._sample for text in (each.origin_name, each.source) if text)
        return os.path.isdir(folder) and any(
            is_rooted(text) and not is_inside(local_path(text) or "", folder) for text in texts
        )


class _Addresses:
    """The URLs and absolute paths that one field of the entries holds."""

    def __init__(self) -> None:
        self._bases: dict[str, list[str]] = {}
        """By host, the folder that holds all of its objects. The origin may stand for it."""
        self._first: dict[str, str] = {}
        """By base name, the first address that has it."""
        self._namesakes: dict[str, set[str]] = defaultdict(set)
        """By base name, all the addresses that have it, if there are several."""
        self._tails: Counter[tuple[str, ...]] = Counter()
        """How many of the namesakes end in each run of names."""

    def add(self, address: str | None) -> None:
        if not address or not is_rooted(address) or not (names := names_in(address)):
            return
        base = self._bases.setdefault(host_of(address), names[:-1])
        while base and (len(base) >= len(names) or base != names[: len(base)]):
            base.pop()
        if (first := self._first.setdefault(names[-1], address)) != address:
            known = self._namesakes[names[-1]]
            for each in {first, address} - known:
                known.add(each)
                along = names_in(each)
                self._tails.update(tuple(along[start:]) for start in range(len(along)))

    def tail_of(self, address: str | None) -> tuple[int, bool]:
        """How many of its last names are needed, and whether another has its base name."""
        if not address or not is_rooted(address) or not (names := names_in(address)):
            return 0, False
        starts = range(len(names) if names[-1] in self._namesakes else 0)
        shared = sum(1 for start in starts if self._tails[tuple(names[start:])] > 1)
        below_base = len(names) - len(self._bases.get(host_of(address), ()))
        return max(below_base, shared + 1), shared > 0
