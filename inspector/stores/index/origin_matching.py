"""Works out how much of each URL or path a folder origin must spell, to mean that very object."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from inspector.model.entry import Entry, Trait
from inspector.origins.key_paths import host_of, is_rooted, local_path, names_in
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import is_inside


def are_matched_by_tails(sample: Iterable[Entry], options: StoreOptions) -> bool:
    """Whether the origin is a folder, and the records name places outside it."""
    if not options.origin:
        return False
    folder = local_path(options.origin) or os.path.abspath(options.origin)
    texts = (text for entry in sample for text in (entry.origin_name, entry.source) if text)
    return os.path.isdir(folder) and any(
        is_rooted(text) and not is_inside(local_path(text) or "", folder) for text in texts
    )


class Tails:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._names, self._sources = _Tally(), _Tally()
        for entry in entries:
            self._names.add(entry.origin_name)
            if entry.source != entry.origin_name:
                self._sources.add(entry.source)

    def mark(self, entry: Entry) -> Entry:
        name = self._names.of(entry.origin_name)
        source = name if entry.source == entry.origin_name else self._sources.of(entry.source)
        traits = entry.traits | Trait.NAMESAKE * (name[1] or source[1])
        return replace(entry, traits=traits, tails=(name[0], source[0]))


class _Tally:
    def __init__(self) -> None:
        self._bases: dict[str, list[str]] = {}
        """By host, the folder that holds all of its objects, for which the origin may stand."""
        self._first: dict[str, str] = {}
        self._namesakes: dict[str, set[str]] = defaultdict(set)
        self._endings: Counter[tuple[str, ...]] = Counter()
        """Of the texts that share their base name with another."""

    def add(self, text: str | None) -> None:
        if not text or not is_rooted(text) or not (names := names_in(text)):
            return
        base = self._bases.setdefault(host_of(text), names[:-1])
        while base and (len(base) >= len(names) or base != names[: len(base)]):
            base.pop()
        if (first := self._first.setdefault(names[-1], text)) != text:
            known = self._namesakes[names[-1]]
            for each in {first, text} - known:
                known.add(each)
                along = names_in(each)
                self._endings.update(tuple(along[start:]) for start in range(len(along)))

    def of(self, text: str | None) -> tuple[int, bool]:
        """How many of its last names are needed, and whether another has its base name."""
        if not text or not is_rooted(text) or not (names := names_in(text)):
            return 0, False
        starts = range(len(names) if names[-1] in self._namesakes else 0)
        shared = sum(self._endings[tuple(names[start:])] > 1 for start in starts)
        below_base = len(names) - len(self._bases.get(host_of(text), ()))
        return max(below_base, shared + 1), shared > 0
