"""Hashes from an authority apart from the cache, given by `--expected`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from urllib.parse import unquote, urlsplit

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import StoreError, UsageError
from inspector.stores.base import StoreOptions
from inspector.stores.lock_files import Pins, read_lock_file
from inspector.stores.registry import open_store


class Expectations:
    def __init__(
        self, paths: Sequence[str], origin_folder: str | None = None, origin: str | None = None
    ) -> None:
        self.matched = False
        self._origin = _plain(origin).rstrip("/") + "/" if origin and "://" in origin else ""
        self._paths, self._origin_folder = paths, origin_folder
        self._by_name: dict[str, Digest] = {}
        self._by_path: dict[str, Digest] = {}
        self._pins = Pins()
        for path in paths:
            try:
                self._read(path)
            except StoreError as error:
                message = f"Cannot use --expected: {error.message}"
                raise UsageError(message, hint=error.hint) from None
        # A list made one folder higher, or on another machine, names everything under a prefix.
        first, last = min(self._by_name, default=""), max(self._by_name, default="")
        shared = [
            at for at, char in enumerate(first) if char == "/" and last[: at + 1] == first[: at + 1]
        ]
        self._prefix = first[: shared[-1] + 1] if shared else ""

    @property
    def warning(self) -> str:
        if self.matched:
            return ""
        return f"No name in {', '.join(self._paths)} matches an entry, so it settled nothing."

    def of(self, entry: Entry) -> Digest | None:
        found = self._find(entry) if self._by_name else None
        if found is None and self._pins:
            found = self._pins.of(entry)
        self.matched = self.matched or found is not None
        return found

    def _find(self, entry: Entry) -> Digest | None:
        name = _plain(entry.origin_name)
        there = self._origin_folder and os.path.join(self._origin_folder, name)
        least = entry.tails[0] if entry.traits & Trait.NAMESAKE else 1
        for known, candidates in (
            (self._by_name, (_plain(entry.key), name, entry.source and _plain(entry.source))),
            (self._by_path, (entry.path, there)),
            (self._by_name, (self._prefix + name, *_tails(name, least))),
            (self._by_name, self._names_at_origin(entry)),
        ):
            for candidate in candidates:
                if candidate and candidate in known:
                    return known[candidate]
        return None

    def _names_at_origin(self, entry: Entry) -> Iterator[str]:
        """A list that the origin publishes knows nothing of the cache's own names."""
        source = _plain(entry.source or "")
        if self._origin and source.startswith(self._origin):
            yield unquote(source.removeprefix(self._origin))
        elif source and entry.tails:
            yield from _tails(source, entry.tails[1])

    def _read(self, path: str) -> None:
        pins = read_lock_file(path)
        for pin in pins or ():
            self._pins.add(pin)
        if not (self._read_list(path) if pins is None else pins):
            raise UsageError(
                f"--expected {path} holds no hashes.",
                hint="Give a checksum file, a package-lock.json or a uv.lock.",
            )

    def _read_list(self, path: str) -> int:
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        count = 0
        for entry in open_store(path, StoreOptions(family=Family.CHECKSUM)).entries():
            if entry.flaw and entry.flaw.cause:
                raise UsageError(
                    f"--expected {path} is itself damaged. {entry.flaw.reason}",
                    hint="Get a whole copy of it.",
                )
            if entry.recorded:
                count += 1
                name = _plain(entry.key)
                self._by_name[name] = entry.recorded
                self._by_name.setdefault(name.strip(), entry.recorded)
                self._by_path[os.path.normpath(os.path.join(folder, name))] = entry.recorded
        return count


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
