"""Turns records into entries."""

from __future__ import annotations

import os
import zlib
from binascii import unhexlify
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from inspector.model.digest import UNKNOWN, Digest, algorithm_named
from inspector.model.entry import Entry, Flaw
from inspector.model.file_names import as_file_name, spellings_of
from inspector.model.step import SQLITE
from inspector.model.times import parse_time
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import path_under
from inspector.stores.index.readers.log_events import is_mere_use
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import is_unfilled
from inspector.stores.index.schema.layout import (
    Route,
    as_text,
    getter,
    identifier,
    leaves,
    names_along,
    value_at,
)
from inspector.stores.index.schema.values import URL, read_digest, read_shortened, read_size
from inspector.stores.index.survey import Survey

NO_FILE = Flaw("The record names no file of the cache.")
_RESERVED_IDS = ("index:", "remains:", "record:", "key:")


@dataclass(frozen=True)
class Placement:
    """Where the files that the records name would lie."""

    root: str
    backslashes: bool = False
    """The index was written on Windows."""

    def name_of(self, spelled: str) -> str:
        return spelled.replace("\\", "/") if self.backslashes else spelled

    def path_of(self, spelled: str) -> str | None:
        name = self.name_of(spelled)
        if name.isascii():
            return path_under(self.root, name)
        paths = [path_under(self.root, as_file_name(each)) for each in spellings_of(name)]
        return next((path for path in paths if path and os.path.lexists(path)), paths[0])


def hashes_in(record: Any, survey: Survey) -> Iterator[tuple[Route, Digest]]:
    """Every field of the record that is named as a hash of the same bytes as the chosen one."""
    chosen = survey.roles.routes.get("hash", ())
    qualifier = field_names.hash_qualifier(names_along(chosen, survey.layout)) or ""
    for route, value in leaves(record):
        along = names_along(route, survey.layout)
        is_bare_value = survey.layout.keyed and route == (1,)
        if is_bare_value or field_names.hash_qualifier(along) == qualifier:
            digest = read_digest(value, field_names.algorithm_in(along))
            if digest and (not is_bare_value or len(digest.hex) >= 32):
                yield route, digest


def hash_reader(survey: Survey, options: StoreOptions) -> Callable[[Any], Digest | None]:
    roles = survey.roles
    get_hash, default = getter(roles.routes.get("hash")), roles.algorithm
    stated_at = None if options.algorithm else roles.routes.get("algorithm")
    may_look_elsewhere = "hash" not in options.fields

    values = map(get_hash, survey.sample)
    sampled = (read_digest(v, default) or read_shortened(v, default, roles.digits) for v in values)
    usual = next(filter(None, sampled), None)
    usual_length = len(usual.hex) if usual and usual.algorithm == default and not stated_at else -1

    def read(record: Any) -> Digest | None:
        value = get_hash(record)
        if type(value) is str and len(value) == usual_length:
            try:  # plain hex is the rule, and this is the quickest way to tell it
                return Digest(default, unhexlify(value).hex())
            except ValueError:
                pass
        algorithm = default
        if stated_at and (stated := value_at(record, stated_at)) and isinstance(stated, str):
            algorithm = algorithm_named(stated) or UNKNOWN
            if not algorithm:
                return None
        if digest := read_digest(value, algorithm) or read_shortened(
            value, algorithm, roles.digits
        ):
            return digest
        if value or not may_look_elsewhere:
            return None
        # An owner that changed its algorithm or its shape leaves records of both kinds.
        others = (digest for _, digest in hashes_in(record, survey))
        return max(others, key=lambda digest: len(digest.hex), default=None)

    return read


def entry_maker(
    survey: Survey, options: StoreOptions, placement: Placement, traits: int
) -> Callable[[Any, str, Any], Entry | None]:
    """A function of a record, its text and its locator. None is for what is no record.

    `traits` are those of the cached files; 0 in a checksum cache, which has none.
    """
    layout, roles = survey.layout, survey.roles
    routes, day_first = roles.routes, roles.day_first
    zone, mtime_zone = roles.zones.get("time"), roles.zones.get("mtime")
    identify, read_hash = identifier(layout), hash_reader(survey, options)
    get_path = getter(routes["path"]) if routes.get("path") not in (None, routes["key"]) else None
    key_is_path = "path" in routes and get_path is None
    get_size, get_time, get_mtime, get_source, get_writer, get_etag, get_version = (
        getter(routes[role]) if role in routes else None
        for role in ("size", "time", "mtime", "source", "writer", "etag", "version")
    )
    has_rows = layout.format == SQLITE
    one_per_row = rows_share_keys(survey)
    holds_files = bool(traits)
    is_url = URL.match

    def make(record: Any, raw: str, locator: Any) -> Entry | None:
        identity, recorded = identify(record), read_hash(record)
        if identity is None:
            return _nameless(raw, recorded)
        if recorded is None and layout.keyed and _is_about_the_index(identity, record, survey):
            return None
        if recorded is None and is_mere_use(record, layout):
            return None
        spelled = as_text(get_path(record)) if get_path else identity if key_is_path else None
        key = spelled or identity
        source = as_text(get_source(record)) if get_source else None
        if source and source[0] != "/" and "://" not in source:
            source = None
        path = name = None
        if "://" in key and is_url(key):
            source, spelled = source or key, None
        if spelled:
            path = placement.path_of(spelled) if holds_files else None
            name = placement.name_of(spelled) if placement.backslashes else None
        if roles.key_names_object and identity != key:
            name = identity
        if one_per_row:
            identity = f"record:{locator}"
        elif identity.startswith(_RESERVED_IDS):
            identity = f"key:{identity}"
        return Entry(
            identity,
            key,
            recorded,
            path,
            traits if path else 0,
            raw,
            read_size(get_size(record)) if get_size else None,
            parse_time(get_time(record), zone, day_first=day_first) if get_time else None,
            source,
            as_text(get_writer(record)) if get_writer else None,
            parse_time(get_mtime(record), mtime_zone, day_first=day_first) if get_mtime else None,
            as_text(get_etag(record)) if get_etag else None,
            as_text(get_version(record)) if get_version else None,
            name,
            locator=locator if has_rows else "",
            flaw=_flaw(
                record, recorded, survey, holds_files or bool(layout.body), path or layout.body
            )
            if recorded is None or (holds_files and not path)
            else None,
        )

    return make


def rows_share_keys(survey: Survey) -> bool:
    """Whether a table's key has several columns, so that rows of one name are all current."""
    return len(survey.layout.primary_key) > 1


def _nameless(raw: str, recorded: Digest | None) -> Entry | None:
    if recorded is None:
        return None
    name = f"record:{zlib.crc32(raw.encode('utf-8', 'backslashreplace')):08x}"
    return Entry(name, name, recorded, raw=raw, flaw=Flaw("The record names no object."))


def _is_about_the_index(name: str, record: Any, survey: Survey) -> bool:
    """Whether a member of the map is a remark beside the records, such as its version."""
    if field_names.is_about_the_index(name):
        return True
    holds_trees = len(survey.roles.routes["hash"]) > 1
    is_setting = record[1] is not None and not isinstance(record[1], dict | list)
    return holds_trees and is_setting and not field_names.looks_like_file(name)


def _flaw(
    record: Any, recorded: Digest | None, survey: Survey, holds_files: bool, path: str | None
) -> Flaw | None:
    route = survey.roles.routes.get("algorithm")
    stated = value_at(record, route) if route and recorded is None else None
    if stated and isinstance(stated, str) and not algorithm_named(stated):
        return Flaw(f"The record's algorithm, {stated[:40]}, is not one that can be computed.")
    value = value_at(record, survey.roles.routes["hash"]) if recorded is None else None
    # Cached bytes can still be judged by their format or their origin.
    if not holds_files and value and isinstance(value, str) and not is_unfilled(value):
        return Flaw(f"The record's hash, {value[:130]}, is malformed or cut short.")
    return NO_FILE if holds_files and not path else None
