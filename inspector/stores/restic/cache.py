"""restic's local cache: one repository's, or the folder of them all. No password is needed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, StoreError
from inspector.model.text import count
from inspector.model.verdict import Cause
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.backup_folders import (
    is_id,
    names_in,
    names_in_store,
    some_id_folders,
    user_cache_folder,
)
from inspector.stores.common.records import read_small, unreadable

KINDS = {"snapshots": "a snapshot", "index": "an index", "data": "a pack"}
"""The folders of a cache, and what a file in each is."""
NAMED_BY_HASH = Trait.ADDRESSED | Trait.GIVEN | Trait.FOUND_BY_FILE
is_temporary = re.compile(r"(?:[0-9a-f]{64}-)?(?:tmp-[0-9]+|restic-temp-[0-9a-f]+)").fullmatch

_VERSION = 1
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
_CHECK_CACHE = "restic-check-cache-"


class ResticStore(Store):
    kind = "restic"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        self._single = _is_cache(path)
        if not (self._single or _is_root(path)):
            raise NotThisKindError(
                f"{path} is not a restic cache.",
                hint="Give the folder that `restic cache` names, or one repository's folder in it.",
            )
        if self._single and (refusal := _unknown_version(path)):
            raise StoreError(refusal, hint="Upgrade cache-inspector.")
        caches = self._caches()
        self._traits: Mapping[str, int] = {}
        self._other_traits = 0
        notes, warnings = list(self._leftovers()), list[str]()
        if options.origin is not None:
            from inspector.stores.restic.cache_matching import find_kinship

            kinship = find_kinship(options.origin, {c: self._names_at_origin(c) for c in caches})
            self._traits, self._other_traits = kinship.traits, kinship.other_traits
            notes += kinship.notes
            warnings += kinship.warnings
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format=f"the cache of {count(len(caches), 'repository')}",
            notes=tuple(notes),
            warnings=tuple(warnings),
            isolation='RESTIC_CACHE_DIR="$(mktemp -d)"',
            when_expired="pruned or lost: run rescue before restic runs again",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return _is_cache(path) or _is_root(path)

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        chosen = os.environ.get("RESTIC_CACHE_DIR")
        mac = os.path.expanduser("~/Library/Caches/restic")
        return [*filter(None, [chosen]), user_cache_folder("restic"), mac]

    def entries(self) -> Iterator[Entry]:
        for cache in self._caches():
            if refusal := _unknown_version(f"{self.path}/{cache}"):
                yield Entry(f"{cache}version", f"{cache}version", flaw=Flaw(refusal))
                continue
            yield from self._bad_version(cache)
            for kind in KINDS:
                try:
                    shards = names_in(f"{self.path}/{cache}{kind}")
                except OSError as error:
                    yield unreadable(cache + kind, error, WHOLE_STORE)
                    continue
                for shard in shards:
                    yield from self._shard(cache, kind, shard)

    def part_touched_by(self, path: str) -> str | None:
        if not path.startswith(f"{self.path}/"):
            return WHOLE_STORE if path == self.path else None
        names = path[len(self.path) + 1 :].split("/")
        if not (self._single or is_id(names[0])):
            return None
        depth = 2 if self._single else 3
        return "/".join(names[:depth]) if len(names) >= depth else WHOLE_STORE

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part == WHOLE_STORE:
            return self.entries()
        *cache, kind, shard = part.split("/")
        prefix = "".join(f"{name}/" for name in cache)
        known = kind in KINDS and not _unknown_version(f"{self.path}/{prefix}")
        return self._shard(prefix, kind, shard) if known else iter(())

    def describe(self, entry: Entry) -> Mapping[str, str]:
        folder = os.path.basename(self.path) if self._single else entry.key.partition("/")[0]
        facts = {"Repository id": folder} if is_id(folder) else {}
        if entry.name:
            facts |= {"What": KINDS[entry.name.partition("/")[0]], "In the repository": entry.name}
        return facts

    def _caches(self) -> list[str]:
        """What the keys of each repository's files begin with."""
        if self._single:
            return [""]
        return [f"{name}/" for name in names_in_store(self.path) if is_id(name)]

    def _shard(self, cache: str, kind: str, shard: str) -> Iterator[Entry]:
        part = f"{cache}{kind}/{shard}"
        try:
            names = names_in(f"{self.path}/{part}")
        except OSError as error:
            yield unreadable(part, error, part)
            return
        traits = NAMED_BY_HASH | self._traits.get(cache, self._other_traits)
        there = f"data/{shard}" if kind == "data" else kind
        for name in names:
            key = f"{part}/{name}"
            path = f"{self.path}/{key}"
            if is_id(name) and name[:2] == shard:
                digest = Digest("sha256", name)
                yield Entry(key, key, digest, path, traits, name=f"{there}/{name}", part=part)
            elif is_temporary(name):
                yield Entry(key, key, path=path, traits=Trait.TEMPORARY, part=part)

    def _bad_version(self, cache: str) -> Iterator[Entry]:
        """restic runs with no cache at all for as long as it cannot read this file."""
        key = f"{cache}version"
        path = f"{self.path}/{key}"
        try:
            text = read_small(path, 32)
        except OSError:
            return  # restic writes a missing one anew
        if not text.isdigit():
            reason = "It holds no version number, so restic cannot open this cache."
            flaw = Flaw(reason, Cause.ALTERED if text else Cause.EMPTY)
            yield Entry(key, key, path=path, flaw=flaw)

    def _names_at_origin(self, cache: str) -> list[Iterator[str]]:
        """For each kind of file, its names in the repository, read only as they are needed."""

        def names_of(kind: str) -> Iterator[str]:
            for shard in range(256):
                yield from filter(None, (e.name for e in self._shard(cache, kind, f"{shard:02x}")))

        return [names_of(kind) for kind in KINDS]

    def _leftovers(self) -> Iterator[str]:
        names = [] if self._single else names_in_store(self.path)
        if left := sum(name.startswith(_CHECK_CACHE) for name in names):
            yield (
                f"Not read: {count(left, 'folder')} named {_CHECK_CACHE}*, "
                "of a `restic check` that is running or was killed."
            )


def _is_cache(path: str) -> bool:
    signs = os.path.isfile(f"{path}/version") + bool(is_id(os.path.basename(path)))
    if not signs or os.path.lexists(f"{path}/keys") or os.path.lexists(f"{path}/config"):
        return False  # with those it is a repository
    held = [os.path.isdir(f"{path}/{kind}") for kind in KINDS]
    return any(held) if signs == 2 else all(held)


def _is_root(path: str) -> bool:
    folders = list(some_id_folders(path))
    if any(map(_is_cache, folders)):
        return True
    # It may be empty, or its caches another user's. restic's tag is the bare signature.
    try:
        is_tagged = read_small(f"{path}/CACHEDIR.TAG", 64).rstrip() == _TAG
    except OSError:
        return False
    is_closed = any(not os.access(folder, os.X_OK) for folder in folders)
    return is_tagged and (is_closed or os.path.basename(path) == "restic")


def _unknown_version(folder: str) -> str:
    try:
        text = read_small(os.path.join(folder, "version"), 32)
    except OSError:
        return ""
    if not text.isdigit() or int(text) <= _VERSION:
        return ""
    return f"This is a restic cache of version {int(text)}, and only version {_VERSION} is known."
