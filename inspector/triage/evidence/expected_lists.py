"""Looks an entry up in the manifests and indexes of `--expected`, by every name it may have."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from urllib.parse import unquote, urlsplit

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import UsageError
from inspector.stores.base import StoreOptions
from inspector.stores.detect import open_store


class HashList:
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


class HashLists:
    def __init__(
        self,
        lists: dict[str, HashList],
        origin_folder: str | None,
        origin: str | None,
        on_unusable: Callable[[Entry], None],
    ) -> None:
        """`on_unusable` is told of each entry that a list names with no hash that can be used."""
        self._lists, self._origin_folder, self._on_unusable = lists, origin_folder, on_unusable
        self._origin_url = _plain(origin).rstrip("/") + "/" if origin and "://" in origin else ""
        # A list made one folder higher, or on another machine, names everything under a prefix.
        names = [name for each in lists.values() for name in each.by_name]
        shared = os.path.commonprefix(names)  # noqa: RUF071
        self._prefix = shared[: shared.rfind("/") + 1]

    def of(self, entry: Entry) -> dict[str, Sequence[Digest]]:
        """What each list says of `entry`. A part of its name counts only if no list has it all."""
        if not self._lists:
            return {}
        name, source = _plain(entry.origin_name), _plain(entry.source or "")
        names = {_plain(entry.key), name, source or name}
        is_at_origin = self._origin_url and source.startswith(self._origin_url)
        if is_at_origin:
            # A list that the origin publishes knows nothing of the cache's own names.
            names.add(unquote(source.removeprefix(self._origin_url)))
        at_origin = self._origin_folder and os.path.join(self._origin_folder, name)
        found: dict[str, Sequence[Digest]] = {}
        for path, each in self._lists.items():
            if digests := each.of(names, (entry.path, at_origin)):
                found[path] = digests
            elif not each.unusable.isdisjoint(names):
                self._on_unusable(entry)
        if found:
            return found
        least = entry.tails[0] if entry.traits & Trait.NAMESAKE else 1
        guesses = [self._prefix + name, *_tails(name, least)]
        if source and entry.tails and not is_at_origin:
            guesses += _tails(source, entry.tails[1])
        for guess in guesses:
            for path, each in self._lists.items():
                if guess in each.by_name:
                    found[path] = each.by_name[guess]
            if found:
                break
        return found


def _plain(name: str) -> str:
    """`name` without the query of a URL, or with the separators of a POSIX path."""
    if "://" in name:
        return name.partition("#")[0].partition("?")[0]
    return name.replace("\\", "/").removeprefix("./")


def _tails(name: str, least: int) -> list[str]:
    """The endings of `least` names or more by which a list may give an absolute path or a URL."""
    if "://" in name:
        try:
            name = unquote(urlsplit(name).path)
        except ValueError:
            return []
    parts = name.split("/")
    starts = range(1, len(parts) + 1 - max(least, 1))
    return [] if parts[0] else ["/".join(parts[start:]) for start in starts]
