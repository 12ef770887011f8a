"""Finds the records in a JSON document, under whatever wraps them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from inspector.model.digest import UNKNOWN, algorithm_named
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import (
    QUALIFIED,
    SAMPLE_SIZE,
    UNNAMED,
    fields_called,
    fields_of,
    likeliest_hashes,
)
from inspector.stores.index.schema.layout import JSON, Layout, Route, is_buffer, value_at
from inspector.stores.index.schema.values import read_digest

DEEPEST_WRAPPER = 12
_CHILDREN_TRIED = 60
_RECORDS_TRIED = 50
_NAMED_TEXT = re.compile(r'"([\w -]{1,40})"\s*:\s*"([\w /-]{1,20})"')


@dataclass(frozen=True)
class Holder:
    """A map or list, and how well its members pass for records."""

    trail: Route
    hits: int = 0
    certain: bool = False


def trail_label(trail: Route) -> str:
    parts = (step if isinstance(step, str) else str(step + 1) for step in trail)
    return ".".join(parts) or "(top)"


def sample_of(node: Any, trail: Route, size: int = SAMPLE_SIZE) -> tuple[Layout, list[Any]]:
    if isinstance(node, dict):
        pairs = [list(pair) for pair in islice(node.items(), size)]
        records = [pair for pair in pairs if not field_names.is_about_the_index(pair[0])]
        return Layout(JSON, trail, keyed=True), records or pairs
    return Layout(JSON, trail), node[:size]


def holders_in(node: Any, hash_name: str | None, trail: Route = ()) -> list[Route]:
    """The ways to the maps and lists whose members have hashes."""
    return [holder.trail for holder in _search(node, hash_name, trail, [2000])]


def _search(node: Any, hash_name: str | None, trail: Route, budget: list[int]) -> list[Holder]:
    budget[0] -= 1
    if not node or budget[0] < 0 or len(trail) > DEEPEST_WRAPPER:
        return []
    own = _as_holder(node, hash_name, trail)
    if own and own.certain:
        return [own]
    inner = [
        holder
        for step, child in _children(node)
        for holder in _search(child, hash_name, (*trail, step), budget)
    ]
    return inner or ([own] if own else [])


def _children(node: Any) -> Iterator[tuple[str | int, Any]]:
    members = node.items() if isinstance(node, dict) else enumerate(node)
    inner = (
        pair for pair in members if isinstance(pair[1], dict | list) and not is_buffer(pair[1])
    )
    return islice(inner, _CHILDREN_TRIED)


def _as_holder(node: Any, hash_name: str | None, trail: Route) -> Holder | None:
    layout, sample = sample_of(node, trail, _RECORDS_TRIED)
    if layout.keyed and not _is_keyed_by_objects(sample):
        return None
    fields = fields_of(sample, layout)
    hashes = fields_called(hash_name, fields) if hash_name else likeliest_hashes(fields)
    if not hashes and len(node) > len(sample):
        layout, sample = sample_of(node, trail)
        fields = fields_of(sample, layout)
        hashes = likeliest_hashes(fields)
    if not hashes:
        return None
    best = max(hashes, key=lambda each: len(each.values))
    hits = len(best.values)
    if not layout.keyed:
        # Hashes with nothing to name their objects are the chunks of one, not records.
        named = any(each not in hashes and each.mostly(_is_name) for each in fields)
        is_outermost = not trail or (len(trail) == 1 and field_names.is_main_list(str(trail[0])))
        if not named and not is_outermost:
            return None
        return Holder(trail, hits, named and not _passes_through_list(best.route))
    values = {key: value_at([key, value], best.route) for key, value in sample}
    keys = [key for key, value in values.items() if read_digest(value)] or [
        key for key, value in values.items() if value is not None
    ]
    if keys and all(map(field_names.is_field_name, keys)):
        return None
    if trail and len(best.route) > 2 and field_names.is_neutral(tuple(keys)):
        return None  # the inside of one record: {"value": {"sha256": ...}}
    well_named = best.sureness is None or best.sureness <= QUALIFIED or len(best.route) == 2
    certain = any(map(field_names.looks_like_file, keys)) or (
        hits > 1 and well_named and not _passes_through_list(best.route[1:])
    )
    if best.sureness is not None and best.sureness > UNNAMED and not certain and hits < 2:
        return Holder(trail, hits) if best.route == (0,) else None
    return Holder(trail, hits, certain)


def _is_keyed_by_objects(pairs: list[Any]) -> bool:
    """False for a single record, such as {"path": ..., "sha256": ...}."""
    flat = [name for name, value in pairs if not isinstance(value, dict | list)]
    has_hash = any(field_names.hash_qualifier((name,)) == "" for name in flat)
    hashed = sum(1 for _, value in pairs if read_digest(value))
    return not has_hash or any(map(field_names.looks_like_file, flat)) or hashed * 3 > len(flat) * 2


def _passes_through_list(route: Route) -> bool:
    return any(isinstance(step, int) for step in route[:-1]) and route[:1] != (1,)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and not algorithm_named(value[:20])


def containers_in(node: Any, trail: Route = ()) -> Iterator[Route]:
    """The maps and lists that `--field records=` may name, outermost first."""
    level = [(trail, node)]
    while level:
        yield from (found for found, _ in level)
        level = [
            ((*way, step), child)
            for way, parent in level[:_CHILDREN_TRIED]
            if isinstance(parent, dict) and len(way) < DEEPEST_WRAPPER
            for step, child in _children(parent)
        ]


def empty_holder(document: Any) -> Route | None:
    """Where the records will lie, if the document is an index that has none yet."""
    trails = list(containers_in(document))
    lists = [trail for trail in trails if trail and field_names.is_main_list(str(trail[-1]))]
    empty = next((trail for trail in lists if not value_at(document, trail)), None)
    if empty is not None:
        # Records with no hashes beside an empty list do not make an empty index.
        others = (trail for trail in lists if trail != empty[: len(trail)])
        return None if any(value_at(document, trail) for trail in others) else empty
    only_remarks = isinstance(document, dict) and all(map(field_names.is_about_the_index, document))
    return () if not document or (only_remarks and max(map(len, trails)) < 2) else None


def declared_algorithm(document: Any, trail: Route) -> str:
    """The algorithm that the wrapper names, the innermost first."""
    for depth in reversed(range(len(trail) + 1)):
        wrapper = value_at(document, trail[:depth])
        if not isinstance(wrapper, dict):
            continue
        members = list(islice(wrapper.items(), _CHILDREN_TRIED))
        for name, value in members[:]:
            if isinstance(value, dict) and (
                field_names.is_about_the_index(name) or depth < len(trail)
            ):
                beside = (name,) != trail[depth : depth + 1]
                members += islice(value.items(), _CHILDREN_TRIED if beside else 0)
        for name, value in members:
            if found := _algorithm_of(name, value):
                return found
    return UNKNOWN


def algorithm_after_records(tail: str) -> str:
    """The algorithm that the wrapper names at the end of a document too long to be sampled."""
    closing = tail[max(tail.rfind("]"), tail.rfind("}", 0, tail.rfind("}")), 0) :]
    found = (_algorithm_of(*pair) for pair in _NAMED_TEXT.findall(closing))
    return next(filter(None, found), UNKNOWN)


def _algorithm_of(name: str, value: Any) -> str:
    if not isinstance(value, str) or len(value) > 20:
        return UNKNOWN
    if (
        field_names.names_an_algorithm_field(name)
        or field_names.hash_qualifier((name,)) is not None
    ):
        return algorithm_named(value) or UNKNOWN
    return UNKNOWN
