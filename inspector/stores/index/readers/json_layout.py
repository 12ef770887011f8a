"""Finds the records in a JSON document, under whatever wraps them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import count, islice
from typing import Any

from inspector.model.digest import UNKNOWN, algorithm_named
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import QUALIFIED, SAMPLE_SIZE, UNNAMED, Fields
from inspector.stores.index.schema.layout import JSON, MAP_KEY, Layout, Route, is_buffer, value_at
from inspector.stores.index.schema.values import read_digest

_DEEPEST_WRAPPER = 12
_NODES_TRIED = 2000
_CHILDREN_TRIED = 60
_RECORDS_TRIED = 50
_NAMED_TEXT = re.compile(r'"([\w -]{1,40})"\s*:\s*"([\w /-]{1,20})"')


class _Fit(Enum):
    """How well the members of a map or list pass for records."""

    NONE = auto()
    POSSIBLE = auto()
    CERTAIN = auto()


def trail_label(trail: Route) -> str:
    parts = (step if isinstance(step, str) else str(step + 1) for step in trail)
    return ".".join(parts) or "(top)"


def sample_of(node: Any, trail: Route, size: int = SAMPLE_SIZE) -> tuple[Layout, list[Any]]:
    if isinstance(node, dict):
        pairs = [list(pair) for pair in islice(node.items(), size)]
        records = [pair for pair in pairs if not field_names.is_about_the_index(pair[0])]
        return Layout(JSON, trail, keyed=True), records or pairs
    return Layout(JSON, trail), node[:size]


def holders_in(document: Any, hash_name: str | None) -> list[Route]:
    """The ways to the maps and lists whose members have hashes."""
    visits = count(1)

    def search(node: Any, trail: Route) -> list[Route]:
        if next(visits) > _NODES_TRIED or not node or len(trail) > _DEEPEST_WRAPPER:
            return []
        fit = _fit_as_holder(node, hash_name, trail)
        if fit is _Fit.CERTAIN:
            return [trail]
        inner = [way for step, child in _children(node) for way in search(child, (*trail, step))]
        return [trail] if fit is _Fit.POSSIBLE and not inner else inner

    return search(document, ())


def _children(node: Any) -> Iterator[tuple[str | int, Any]]:
    members = node.items() if isinstance(node, dict) else enumerate(node)
    inner = (
        pair for pair in members if isinstance(pair[1], dict | list) and not is_buffer(pair[1])
    )
    return islice(inner, _CHILDREN_TRIED)


def _fit_as_holder(node: Any, hash_name: str | None, trail: Route) -> _Fit:
    layout, sample = sample_of(node, trail, _RECORDS_TRIED)
    if layout.keyed and not _is_keyed_by_objects(sample):
        return _Fit.NONE
    fields = Fields.of(sample, layout)
    hashes = fields.called(hash_name) if hash_name else fields.likeliest_hashes()
    if not hashes and len(node) > len(sample):
        layout, sample = sample_of(node, trail)
        fields = Fields.of(sample, layout)
        hashes = fields.likeliest_hashes()
    if not hashes:
        return _Fit.NONE
    best = max(hashes, key=lambda each: len(each.values))
    if not layout.keyed:
        # Hashes with nothing to name their objects are the chunks of one, not records.
        named = any(each not in hashes and each.mostly(_is_name) for each in fields)
        is_outermost = not trail or (len(trail) == 1 and field_names.is_main_list(str(trail[0])))
        if not named and not is_outermost:
            return _Fit.NONE
        return _Fit.CERTAIN if named and not _passes_through_list(best.route) else _Fit.POSSIBLE
    values = {key: value_at([key, value], best.route) for key, value in sample}
    keys = [key for key, value in values.items() if read_digest(value)] or [
        key for key, value in values.items() if value is not None
    ]
    if keys and all(map(field_names.is_field_name, keys)):
        return _Fit.NONE
    if trail and len(best.route) > 2 and field_names.is_neutral(tuple(keys)):
        return _Fit.NONE  # the inside of one record: {"value": {"sha256": ...}}
    well_named = best.sureness is None or best.sureness <= QUALIFIED or len(best.route) == 2
    if any(map(field_names.looks_like_file, keys)):
        return _Fit.CERTAIN
    if len(best.values) > 1:
        is_certain = well_named and not _passes_through_list(best.route[1:])
        return _Fit.CERTAIN if is_certain else _Fit.POSSIBLE
    # One value under a doubtful name is too little, unless it is the map's own key.
    is_doubtful = best.sureness is not None and best.sureness > UNNAMED
    return _Fit.NONE if is_doubtful and best.route != MAP_KEY else _Fit.POSSIBLE


def _is_keyed_by_objects(pairs: list[Any]) -> bool:
    """Whether the map's keys name objects, unlike those of {"path": ..., "sha256": ...}."""
    flat = [name for name, value in pairs if not isinstance(value, dict | list)]
    has_hash = any(field_names.hash_qualifier((name,)) == "" for name in flat)
    hashed = sum(1 for _, value in pairs if read_digest(value))
    return not has_hash or any(map(field_names.looks_like_file, flat)) or hashed * 3 > len(flat) * 2


def _passes_through_list(route: Route) -> bool:
    return any(isinstance(step, int) for step in route[:-1]) and route[:1] != (1,)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and not algorithm_named(value[:20])


def containers_in(document: Any) -> Iterator[Route]:
    """The maps and lists that `--field records=` may name, outermost first."""
    level: list[tuple[Route, Any]] = [((), document)]
    while level:
        yield from (found for found, _ in level)
        level = [
            ((*way, step), child)
            for way, parent in level[:_CHILDREN_TRIED]
            if isinstance(parent, dict) and len(way) < _DEEPEST_WRAPPER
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
    only_headers = isinstance(document, dict) and all(map(field_names.is_about_the_index, document))
    return () if not document or (only_headers and max(map(len, trails)) < 2) else None


def declared_algorithm(document: Any, trail: Route) -> str:
    """The algorithm that the wrapper names, the innermost first."""
    is_header = field_names.is_about_the_index
    for depth in reversed(range(len(trail) + 1)):
        wrapper = value_at(document, trail[:depth])
        if not isinstance(wrapper, dict):
            continue
        members = list(islice(wrapper.items(), _CHILDREN_TRIED))
        for name, value in members[:]:
            # A map beside the way to the records may hold settings, such as "meta" does.
            is_beside = name != trail[depth] if depth < len(trail) else is_header(name)
            if is_beside and isinstance(value, dict):
                members += islice(value.items(), _CHILDREN_TRIED)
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
    is_about_hashes = field_names.hash_qualifier((name,)) is not None
    is_likely_name = is_about_hashes or field_names.names_an_algorithm_field(name)
    is_short_text = isinstance(value, str) and len(value) <= 20
    return (is_likely_name and is_short_text and algorithm_named(value)) or UNKNOWN
