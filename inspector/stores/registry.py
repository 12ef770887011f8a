"""Finds the kind of store that a path holds. A kind is imported only when it is tried."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import islice
from typing import TYPE_CHECKING

from inspector.model.errors import (
    InspectorError,
    NotThisKindError,
    StoreError,
    UsageError,
    cannot_read,
)
from inspector.stores.base import Store, StoreOptions
from inspector.stores.common.listed_files import UnprovenError

if TYPE_CHECKING:
    from inspector.stores.nearby import Cache, Recogniser

_ENTRIES_COMPARED = 1000
_CACHES_LISTED = 10


# The caches of particular tools, in the order in which they are tried.
_OF_TOOLS = {
    "caveman": "caveman:CavemanStore",
    "verified": "verified:VerifiedStore",
    "restic": "restic.cache:ResticStore",
    "restic-repository": "restic.repository:ResticRepository",
    "borg": "borg.cache:BorgStore",
    "borg-repository": "borg.repository:BorgRepository",
    "dvc": "dvc:DvcStore",
    "huggingface": "huggingface:HuggingFaceStore",
    "npm": "npm:NpmStore",
    "git-lfs": "git_lfs:GitLfsStore",
    "pnpm": "pnpm.store:PnpmStore",
    "oci": "oci:OciStore",
    "ollama": "ollama:OllamaStore",
    "gradle": "gradle:GradleStore",
    "bazel": "bazel:BazelStore",
    "uv": "wheels:UvStore",
    "venv": "wheels:VenvStore",
    "maven": "maven.store:MavenStore",
    "bagit": "bagit:BagStore",
}
_OF_LISTS = {
    "manifest": "manifest:ManifestStore",
    "metadata": "metadata.store:MetadataStore",
    "index": "index:IndexStore",
}
_CATCH_ALL = {"folder": "folder.store:FolderStore"}
_BUILT_IN = _OF_TOOLS | _OF_LISTS | _CATCH_ALL
_TAKE_FILES = ("caveman", "verified", "manifest", "index")
"""The kinds that a path to a file may mean. No other is imported for one."""


def kinds() -> list[str]:
    """Every kind. Plug-ins come after the built-in ones."""
    from inspector.stores.plug_ins import installed

    return list(dict.fromkeys([*_BUILT_IN, *installed()]))


def store_class(kind: str) -> type[Store]:
    if kind in _BUILT_IN:
        module, _, name = _BUILT_IN[kind].partition(":")
        found: type[Store] = getattr(import_module(f"inspector.stores.{module}"), name)
        return found
    if kind not in kinds():
        raise UsageError(f"Unknown kind {kind!r}.", hint=f"Use one of: {', '.join(kinds())}.")
    from inspector.stores.plug_ins import load

    return load(kind)


def open_store(
    path: str, options: StoreOptions, kind: str | None = None, previous: Store | None = None
) -> Store:
    """The store at `path`, or the one that a path above it or inside it leads to.

    If that is still the store that was opened as `previous`, it keeps what it inferred then.
    """
    _require_readable(path)
    search = _Search(path, options, previous)
    return search.named(kind) if kind else search.any()


def standard_caches() -> Iterator[tuple[str, str]]:
    """The kind and path of each cache that lies in a standard place, once."""
    from inspector.stores.plug_ins import PlugIns

    seen = set()
    plug_ins = PlugIns(skip=_BUILT_IN)
    for candidate in (*map(store_class, _OF_TOOLS), *plug_ins.classes):
        with plug_ins.guard(candidate), suppress(OSError, InspectorError):
            for place in map(os.path.abspath, candidate.standard_places()):
                real = os.path.realpath(place)
                if real not in seen and os.path.exists(real) and candidate.recognises(place):
                    seen.add(real)
                    yield candidate.kind, place


def _recognising(table: dict[str, str], path: str) -> Iterator[type[Store]]:
    is_folder = os.path.isdir(path)
    names = (name for name in table if is_folder or name in _TAKE_FILES)
    return (candidate for candidate in map(store_class, names) if candidate.recognises(path))


def _tool_at(folder: str) -> type[Store] | None:
    return next(_recognising(_OF_TOOLS, folder), None) if os.path.isdir(folder) else None


class _Search:
    def __init__(self, path: str, options: StoreOptions, previous: Store | None) -> None:
        self._path, self._options, self._previous = path, options, previous
        self._refusal: NotThisKindError | None = None
        self._unproven: list[str] = []

    def named(self, kind: str) -> Store:
        wanted = store_class(kind)
        if kind in _BUILT_IN:
            return self._as(wanted)
        from inspector.stores.plug_ins import blamed_on

        with blamed_on(kind):
            return self._as(wanted)

    def _open(self, kind: type[Store]) -> Store:
        previous = self._previous
        if previous and type(previous) is kind and previous.path == self._path:
            return previous.reopened(self._options)
        return kind(self._path, self._options)

    def _as(self, wanted: type[Store]) -> Store:
        try:
            return self._open(wanted)
        except NotThisKindError:
            if wanted.kind in _OF_LISTS | _CATCH_ALL:
                raise
            near = self._caches_near(
                lambda at: wanted if wanted.recognises(at) else None, anyhow=True
            )
            if store := self._one_of(near):
                return store
            raise

    def any(self) -> Store:
        if store := self._first(_OF_TOOLS):
            return store
        is_itself = not os.path.isdir(self._path) or self._has_its_own_list()
        if is_itself and (store := self._listed()):
            return store
        near = self._caches_near(_tool_at)
        if not (near or is_itself) and (store := self._listed()):
            return store
        from inspector.stores.plug_ins import PlugIns

        plug_ins = PlugIns(skip=_BUILT_IN)
        store = plug_ins.open(self._path, self._options) or self._one_of(near)
        if not store and plug_ins.classes:
            store = self._one_of(self._caches_near(plug_ins.recognise))
        if store := store or self._first(_CATCH_ALL):
            return _noted(store, *self._unproven, *plug_ins.failures())
        raise self._refusal or StoreError(
            f"{self._path} is not a cache that cache-inspector knows: no hashes were found in it.",
            hint=" ".join(plug_ins.failures())
            or "Give the path of the cache's index or checksum file, or name its --kind.",
        )

    def _first(self, table: dict[str, str]) -> Store | None:
        for candidate in _recognising(table, self._path):
            try:
                return self._open(candidate)
            except NotThisKindError as error:
                self._refusal = self._refusal or error
                if isinstance(error, UnprovenError):
                    self._unproven.append(f"{error.message} {error.hint}")
        return None

    def _has_its_own_list(self) -> bool:
        from inspector.stores.nearby import holds_a_list

        return holds_a_list(self._path)

    def _listed(self) -> Store | None:
        """Where a folder holds both checksum files and an index, whichever lists more."""
        store = self._first(_OF_LISTS)
        if not store or store.kind != "manifest" or not os.path.isdir(self._path):
            return store
        try:
            index = self._first({"index": _OF_LISTS["index"]})
            longer = index and _length_of(index) > _length_of(store)
        except InspectorError as error:
            return _noted(store, f"What may be an index here was not read: {error.message}")
        if index and longer:
            return _noted(index, "The folder's checksum files are not read: say --kind manifest.")
        if index:
            return _noted(store, f"The index {index.identity} is not read: say --kind index.")
        return store

    def _caches_near(self, recognise: Recogniser, *, anyhow: bool = False) -> list[Cache]:
        from inspector.stores.nearby import cache_around, caches_below

        if around := cache_around(self._path, recognise):
            return [around]
        return (
            caches_below(self._path, recognise, anyhow=anyhow) if os.path.isdir(self._path) else []
        )

    def _one_of(self, caches: list[Cache]) -> Store | None:
        if len(caches) > 1:
            named = [f"{path} ({kind.kind})" for kind, path in caches[:_CACHES_LISTED]]
            more = f" and {len(caches) - len(named)} more" if len(caches) > len(named) else ""
            raise StoreError(
                f"{self._path} holds several caches: {', '.join(named)}{more}.",
                hint="Give the path of one.",
            )
        for kind, path in caches:
            relation = "lies inside" if len(path) < len(self._path) else "holds"
            note = f"{self._path} {relation} the {kind.kind} store {path}, which is read instead."
            return _noted(kind(path, self._options), note)
        return None


def _length_of(store: Store) -> int:
    return sum(1 for _ in islice(store.entries(), _ENTRIES_COMPARED))


def _noted(store: Store, *notes: str) -> Store:
    if notes:
        store.info = replace(store.info, notes=(*notes, *store.info.notes))
    return store


def _require_readable(path: str) -> None:
    try:
        mode = os.stat(path).st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise StoreError(
                f"{path} is a pipe, socket or device, not a file or folder.",
                hint="Save its content to a file, and give that file.",
            )
        os.close(os.open(path, os.O_RDONLY))
    except (FileNotFoundError, NotADirectoryError):
        raise StoreError(
            f"{path} does not exist.", hint="Check the spelling, and that its disk is mounted."
        ) from None
    except OSError as error:
        raise cannot_read(path, error) from None
