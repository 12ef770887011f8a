"""Reads a JSON Lines log, in which a line may only say that a key was deleted or used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from inspector.stores.index.readers import json_lines
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.layout import JSON_LINES, Layout, Route, leaves
from inspector.stores.index.schema.values import read_digest
from inspector.stores.index.text import Damage, lines_from, open_text

_STEMS = ("delet", "remov", "evict", "DELET", "REMOV", "EVICT", '"del"', "tombstone")
_WORDS = re.compile(r"(?i)_?(?:del|deleted?|removed?|evict(?:ed)?|tombstone)")
_USES = frozenset({"hit", "get", "read", "touch", "access", "lookup", "use", "skip"})
_VERB_FIELDS = ("op", "action", "event", "type", "operation", "status", "state")
_CHUNK = 1 << 20


def is_mere_use(record: Any, layout: Layout) -> bool:
    """Whether the line only says that the key was used, so that its earlier record stands."""
    return (
        layout.format == JSON_LINES
        and isinstance(record, dict)
        and any(str(record.get(name)).lower() in _USES for name in _VERB_FIELDS)
        and not any(read_digest(value) for route, value in leaves(record) if _names_hash(route))
    )


def _names_hash(route: Route) -> bool:
    return field_names.hash_qualifier(tuple(map(str, route))) is not None


def _is_tombstone(record: Any) -> bool:
    if isinstance(record, list) and len(record) == 2:
        record = record[1]
    return isinstance(record, dict) and any(
        _WORDS.fullmatch(name if value is True else value)
        for name, value in record.items()
        if value is True or (name in _VERB_FIELDS and isinstance(value, str))
    )


def _may_have_tombstones(path: str) -> bool:
    with open_text(path) as (file, _):
        overlap = ""
        while chunk := file.read(_CHUNK):
            chunk, overlap = overlap + chunk, chunk[-16:]
            # Zeros may go on for gigabytes, so leave them to the line reader, which gives up.
            if chunk[-1] == "\0" or any(stem in chunk for stem in _STEMS):
                return True
    return False


def all_records(path: str, layout: Layout, damage: Damage) -> Iterator[tuple[Any, str, int]]:
    with open_text(path) as (file, _):
        yield from json_lines.read_records(lines_from(file.readline), layout.keyed, damage)


def living_records(path: str, layout: Layout, damage: Damage) -> Iterator[tuple[Any, str, int]]:
    """The records that no later line deletes."""
    identify = layout.identify
    deleted_at: dict[str | None, int] = {}
    with open_text(path) as (file, encoding):
        if _may_have_tombstones(path):
            found = json_lines.read_records(lines_from(file.readline), layout.keyed, Damage())
            deleted_at = {identify(each): start for each, _, start in found if _is_tombstone(each)}
            file.seek(len(encoding.bom))
        records = json_lines.read_records(lines_from(file.readline), layout.keyed, damage)
        if not deleted_at:
            yield from records
            return
        for record, raw, start in records:
            if start > deleted_at.get(identify(record), -1):
                yield record, raw, start
