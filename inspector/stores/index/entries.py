"""Turns records into entries, for an index and for a folder of metadata files alike."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from inspector.model.digest import Digest, algorithm_named
from inspector.model.entry import Entry, Flaw, Trait
from inspector.model.file_names import as_file_name, spellings_of
from inspector.model.step import SQLITE
from inspector.model.times import parse_time
from inspector.origins.key_paths import path_in_url, scheme_of
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, path_under, remains_in
from inspector.stores.index.origin_matching import Tails
from inspector.stores.index.readers.json_lines import is_mere_use
from inspector.stores.index.record_hashes import hash_reader
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import is_unfilled
from inspector.stores.index.schema.layout import as_text, getter, identifier, value_at
from inspector.stores.index.schema.values import URL, is_url, read_size
from inspector.stores.index.survey import Survey

CACHED = Trait.ONLY_COPY | Trait.DOWNLOAD
"""The traits of the bytes that a home-made cache holds."""
NO_FILE = Flaw("The record names no file of the cache.")
ENDING = re.compile(r"(?:\.tar)?\.\w{1,8}$")

_NAMED_BY_HASH = re.compile(r"(?:^|[/_:-])[0-9a-f]{12,}(?:\.(?:bin|blob|body|cache|data?))?$")
_RESERVED_IDS = ("index:", "remains:", "record:", "key:")
_OPTIONAL = ("path", "source", "size", "time", "mtime", "writer", "etag", "version")


class EntryMaker:
    """Makes the entries of one store, by the roles that its survey chose."""

    def __init__(self, survey: Survey, options: StoreOptions, root: str) -> None:
        self._survey, self._root = survey, root
        routes, key = survey.roles.routes, survey.roles.chosen.get("key")
        self._getters = [getter(routes[role]) if role in routes else None for role in _OPTIONAL]
        self._key_is_path = routes.get("path") == routes.get("key")
        self._key_names_object = key and key.holds_file_names
        """Whether the key, and not the path of the cached copy, names the object at an origin."""
        self._one_per_row = survey.layout.rows_share_keys
        self._identify = identifier(survey.layout)
        self._read_hash = hash_reader(survey, options) if routes else lambda record: None
        paths = survey.sample if "path" in routes else ()
        texts = (as_text(value_at(record, routes["path"])) for record in paths)
        self.sampled_names = [name for name in texts if name and not is_url(name)]
        slanted = [name for name in self.sampled_names if "\\" in name]
        self.from_windows = (
            bool(slanted)
            and not any("/" in name for name in self.sampled_names)
            and not any(os.path.lexists(os.path.join(root, name)) for name in slanted[:20])
        )
        self.sample = list(filter(None, map(self.entry_of, survey.sample)))
        """The entries of the survey's sample, without their files."""
        self.tails = Tails(self.sample, options.origin)

    def path_of(self, spelled: str) -> str | None:
        """Where the file that a record names would lie."""
        name = spelled.replace("\\", "/") if self.from_windows else spelled
        if name.isascii():
            return path_under(self._root, name)
        paths = [path_under(self._root, as_file_name(each)) for each in spellings_of(name)]
        return next((path for path in paths if path and os.path.lexists(path)), paths[0])

    def entry_of(
        self, record: Any, raw: str = "", locator: Any = "", holds_files: bool = False
    ) -> Entry | None:
        """None is for what is no record. With `holds_files`, the entry has the file it names."""
        layout, zones, day_first = self._survey.layout, self._survey.zones, self._survey.day_first
        identity, recorded = self._identify(record), self._read_hash(record)
        if identity is None:
            return _nameless(raw, recorded) if recorded else None
        if recorded is None and (self._is_remark(identity, record) or is_mere_use(record, layout)):
            return None
        get_path, get_source, get_size, get_time, get_mtime, get_writer, get_etag, get_version = (
            self._getters
        )
        spelled = identity if self._key_is_path else None
        if get_path and not spelled:
            spelled = as_text(get_path(record))
        key = spelled or identity
        source = as_text(get_source(record)) if get_source else None
        if source and source[0] != "/" and "://" not in source:
            source = None
        path = name = flaw = None
        if "://" in key and URL.match(key):
            source = source or key
        elif spelled:
            path = self.path_of(spelled) if holds_files else None
            name = spelled.replace("\\", "/") if self.from_windows else None
        if self._key_names_object and identity != key:
            name = identity
        if self._one_per_row:
            identity = f"record:{locator}"
        elif identity.startswith(_RESERVED_IDS):
            identity = f"key:{identity}"
        if recorded is None:
            flaw = self._flaw_of_hash(record, holds_bytes=holds_files or bool(layout.body))
        if holds_files and not path:
            flaw = flaw or NO_FILE
        return Entry(  # Naming every argument would slow the reading of a large index.
            identity,
            key,
            recorded,
            path,
            CACHED if path else 0,
            raw,
            read_size(get_size(record)) if get_size else None,
            parse_time(get_time(record), zones["time"], day_first=day_first) if get_time else None,
            source,
            as_text(get_writer(record)) if get_writer else None,
            parse_time(get_mtime(record), zones["mtime"], day_first=day_first)
            if get_mtime
            else None,
            as_text(get_etag(record)) if get_etag else None,
            as_text(get_version(record)) if get_version else None,
            name,
            locator=locator if layout.format == SQLITE else "",
            flaw=flaw,
        )

    def _is_remark(self, name: str, record: Any) -> bool:
        """Whether a member of the map is about the index itself, as its version is."""
        if not self._survey.layout.keyed:
            return False
        if field_names.is_about_the_index(name):
            return True
        _, value = record
        records_have_fields = len(self._survey.roles.routes["hash"]) > 1
        is_setting = value is not None and not isinstance(value, dict | list)
        return records_have_fields and is_setting and not field_names.looks_like_file(name)

    def _flaw_of_hash(self, record: Any, *, holds_bytes: bool) -> Flaw | None:
        """Why no hash could be read from the record, if that must be said."""
        routes = self._survey.roles.routes
        stated = value_at(record, routes["algorithm"]) if "algorithm" in routes else None
        if stated and isinstance(stated, str) and not algorithm_named(stated):
            return Flaw(f"The record's algorithm, {stated[:40]}, is not one that can be computed.")
        value = value_at(record, routes["hash"])
        # Cached bytes can still be judged by their format or their origin.
        if not holds_bytes and value and isinstance(value, str) and not is_unfilled(value):
            return Flaw(f"The record's hash, {value[:130]}, is malformed or cut short.")
        return None


def _nameless(raw: str, recorded: Digest) -> Entry:
    name = f"record:{zlib.crc32(raw.encode('utf-8', 'backslashreplace')):08x}"
    return Entry(name, name, recorded, raw=raw, flaw=Flaw("The record names no object."))


def with_format(entry: Entry) -> Entry:
    """Where the key is only a hash, the object's name says which format to expect."""
    if "://" in entry.key or not _NAMED_BY_HASH.search(entry.key):
        return entry
    name = entry.name or entry.source or ""
    ending = ENDING.search(path_in_url(name) if scheme_of(name) else name)
    return replace(entry, format=ending[0]) if ending else entry


def with_temporary_files(
    entries: Iterable[Entry], top: str, folders: set[str], index: str = ""
) -> Iterator[Entry]:
    """`entries`, then the temporary files that lie beside them or in `folders`, under `top`."""
    listed = {index}
    for entry in entries:
        if path := entry.path:
            folders.add(path[: path.rfind("/")])
            if path.endswith(TEMPORARY_SUFFIXES):
                listed.add(path)
        yield entry
    yield from remains_in(top, folders, lambda path: path not in listed)
