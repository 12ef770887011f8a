"""Works out from a sample how a text index is laid out."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from msgspec.structs import replace

from inspector.model.digest import UNKNOWN
from inspector.model.encoding import TextEncoding
from inspector.model.errors import NotThisKindError, UsageError
from inspector.model.verdict import Cause
from inspector.stores.base import StoreOptions
from inspector.stores.index.readers import csv_rows, json_comments, json_lines, json_shape
from inspector.stores.index.readers.json_document import salvage
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import SAMPLE_SIZE, listing
from inspector.stores.index.schema.layout import JSON, JSON_LINES, Layout, Route, value_at
from inspector.stores.index.schema.roles import Roles, ambiguous, choose_roles, no_hash_in
from inspector.stores.index.text import LONGEST_RECORD, Damage, lines_in, open_text, too_long

_HEADS = (1 << 18, 1 << 21, LONGEST_RECORD + (1 << 20))
_JSON_START = re.compile(
    r"""(?:\s*+(?://|/\*|#|```)[^\r\n]*+)*+\s*+(?:\{\s*+["}\0]|\[\s*+["\[\]{\0]|[{[]\s*+\Z)"""
)
_LOG_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")


@dataclass(frozen=True)
class Survey:
    layout: Layout
    label: str
    """For people: "JSON map"."""
    roles: Roles = field(default_factory=Roles)
    sample: Sequence[Any] = ()
    notes: tuple[str, ...] = ()
    damage: Damage | None = None
    """Set when the index is so broken that its layout cannot be told."""
    others: tuple[str, ...] = ()
    """The other lists or tables with hashes, which are not read."""


def surveyed(
    path: str,
    layout: Layout,
    label: str,
    sample: Sequence[Any],
    options: StoreOptions,
    declared: str = UNKNOWN,
    notes: tuple[str, ...] = (),
    others: tuple[str, ...] = (),
) -> Survey:
    roles = choose_roles(path, layout, sample, options, declared)
    notes += (not_checked(others),) if others else ()
    layout = replace(layout, identity=roles.identity)
    return Survey(layout, label, roles, sample, notes, others=others)


def not_checked(labels: Sequence[str]) -> str:
    return f"The hashes in {listing(labels)} are not checked; --field records=NAME chooses them."


def choose_holder(path: str, labels: Sequence[str]) -> tuple[int, tuple[str, ...]]:
    """Which of several lists or tables with hashes is the index, and the others."""
    main = [label for label in labels if not any(map(field_names.is_side_list, label.split(".")))]
    if len(labels) > 1 and len(main) != 1:
        raise ambiguous(path, "records", labels)
    chosen = labels.index(main[0]) if main else 0
    return chosen, tuple(label for label in labels if label != labels[chosen])


def no_such_records(path: str, name: str, labels: Sequence[str]) -> UsageError:
    return UsageError(
        f"{path} has no records called {name!r}.",
        hint=f"In --field records=NAME use one of: {listing(labels)}.",
    )


def survey_text(path: str, options: StoreOptions) -> Survey:
    with open_text(path) as (file, encoding):
        head = ""
        for size in _HEADS:
            head += file.read(size - len(head))
            whole = len(head) < size
            try:
                found = _survey_head(path, head, whole, encoding, options)
            except NotThisKindError:
                if whole or not _may_begin_later(head):
                    raise
                if size == _HEADS[-1]:
                    if not any(mark in head[-LONGEST_RECORD:] for mark in ",\r\n"):
                        raise too_long() from None
                    raise
            else:
                if whole or found.sample or size == _HEADS[-1]:
                    break
    if encoding == TextEncoding():
        return found
    return dataclasses.replace(found, label=f"{found.label}, {encoding.label}")


def _may_begin_later(head: str) -> bool:
    """Whether the records may lie beyond the head: after a long member, or on a long line."""
    return head.lstrip().startswith(("{", "/*")) or head.count("\n") + head.count("\r") < 2


def _survey_head(
    path: str, head: str, whole: bool, encoding: TextEncoding, options: StoreOptions
) -> Survey:
    is_log = path.lower().endswith(_LOG_SUFFIXES)
    if not head.strip("\0 \t\r\n"):
        if "\0" in head:
            return _unreadable(Cause.ZERO_FILLED, "is filled with zeros")
        if is_log:
            return Survey(Layout(JSON_LINES), "JSON Lines")
        return _unreadable(Cause.EMPTY, "is empty, as when its owner dies while rewriting it")
    lines = head if whole else head[: max(head.rfind("\n"), head.rfind("\r")) + 1]
    attempts: list[Callable[[], Survey | None]] = [
        lambda: _as_document(path, head, whole, encoding, options),
        lambda: _as_lines(path, lines, options),
    ]
    if is_log or _has_record_lines(lines, at_least=2):
        attempts.reverse()
    is_json = bool(_JSON_START.match(head))
    if not is_json:
        attempts.append(lambda: _as_csv(path, lines, options))
    refusal: NotThisKindError | None = None
    for attempt in attempts:
        try:
            if found := attempt():
                return found
        except NotThisKindError as error:
            refusal = refusal or error
    if head.startswith("\0" * 16):
        return _unreadable(Cause.ZERO_FILLED, "is filled with zeros at its start")
    if whole and is_json:
        broken = salvage(head)[1]
        if broken and broken.cause in (Cause.TRUNCATED, Cause.ZERO_FILLED):
            return _unreadable(broken.cause, broken.clause)
        if broken and not refusal:
            raise no_hash_in(path, f", since it {broken.clause}")
    raise refusal or no_hash_in(path)


def _unreadable(cause: Cause, clause: str) -> Survey:
    return Survey(Layout(JSON), "unreadable", damage=Damage(cause, clause, 1))


def _has_record_lines(text: str, at_least: int) -> bool:
    lines = [line for line in islice(lines_in(text), 20) if line.strip()]
    lines = [line for line in lines if not line.startswith(json_lines.REMARKS)]
    records = sum(json_lines.parse_line(line) is not None for line in lines)
    return records >= at_least and records * 2 >= len(lines)


def _as_lines(path: str, text: str, options: StoreOptions) -> Survey | None:
    if not _has_record_lines(text, at_least=1):
        return None
    records = json_lines.read_records(lines_in(text), False, Damage())
    sample = [record for record, _, _ in islice(records, SAMPLE_SIZE)]
    if isinstance(sample[0], list) and all(isinstance(each, dict) for each in sample[0]):
        return None  # a whole document on one line
    declared = json_shape.declared_algorithm(sample[0], ())
    heading = isinstance(sample[0], dict) and all(map(field_names.is_about_the_index, sample[0]))
    sample = sample[heading:]
    members = [pair for pair in map(json_lines.as_member, sample) if pair]
    keyed = len(members) == len(sample) and not any(
        field_names.is_field_name(name) or field_names.is_main_list(name) for name, _ in members[:1]
    )
    keyed = keyed or (len(members) * 2 > len(sample) > 2)
    if len(sample) == 1 and not path.lower().endswith(_LOG_SUFFIXES) and keyed:
        return None  # it was tried as a document
    layout = Layout(JSON_LINES, keyed=keyed)
    return surveyed(path, layout, "JSON Lines", members if keyed else sample, options, declared)


def _as_csv(path: str, text: str, options: StoreOptions) -> Survey | None:
    layout = csv_rows.sniff(text, options.fields.get("hash"))
    if layout is None or _has_record_lines(text, at_least=1):
        return None
    rows = csv_rows.read_records(lines_in(text), layout, Damage())
    sample = [cells for cells, _, _ in islice(rows, SAMPLE_SIZE)]
    label = f"CSV with {csv_rows.DELIMITERS.get(layout.delimiter, repr(layout.delimiter))}"
    return surveyed(path, layout, label + ", no header" * (not layout.columns), sample, options)


def _as_document(
    path: str, head: str, whole: bool, encoding: TextEncoding, options: StoreOptions
) -> Survey | None:
    if not head.lstrip().startswith(("{", "[", "//", "/*")):
        return None
    document, broken, by_hand = salvage(head)
    if not isinstance(document, dict | list):
        return None
    trail, others = _trail_in(path, document, options)
    notes = (json_comments.NOTE,) if by_hand else ()
    if trail is None:
        trail = None if broken else json_shape.empty_holder(document)
        if trail is None:
            return None
        keyed = isinstance(value_at(document, trail), dict)
        return Survey(Layout(JSON, trail, keyed), "JSON map" if keyed else "JSON list")
    layout, sample = json_shape.sample_of(value_at(document, trail), trail)
    declared = json_shape.declared_algorithm(document, trail)
    if trail and not declared and not whole:
        declared = json_shape.algorithm_after_records(_tail(path, encoding))
    label = "JSON map" if layout.keyed else "JSON list"
    return surveyed(path, layout, label, sample, options, declared, notes, others)


def _trail_in(
    path: str, document: Any, options: StoreOptions
) -> tuple[Route | None, tuple[str, ...]]:
    if name := options.fields.get("records"):
        trails = list(json_shape.containers_in(document))
        trails += json_shape.holders_in(document, None)
        labels = [json_shape.trail_label(trail) for trail in trails]
        for trail, label in zip(trails, labels, strict=True):
            if label == name or label.endswith(f".{name}"):
                return trail, ()
        raise no_such_records(path, name, list(dict.fromkeys(labels)))
    hash_name = options.fields.get("hash")
    trails = json_shape.holders_in(document, hash_name)
    if hash_name and not trails:
        # Lets the choice of roles say which fields there are.
        empty = json_shape.empty_holder(document) is not None
        trails = json_shape.holders_in(document, None)[:1] or ([] if empty else [()])
    if not trails:
        return None, ()
    # A list that was emptied stays the index, rather than its history taking its place.
    aside = all(any(field_names.is_side_list(str(step)) for step in trail) for trail in trails)
    if aside and json_shape.empty_holder(document):
        return None, ()
    chosen, others = choose_holder(path, [json_shape.trail_label(trail) for trail in trails])
    return trails[chosen], others


def _tail(path: str, encoding: TextEncoding) -> str:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - 4096, 0) // 4 * 4)
        return file.read(4096).decode(encoding.codec, "replace")
