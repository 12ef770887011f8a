"""Works out from a sample how a text index is laid out: as JSON, JSON Lines or CSV."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from inspector.model.encoding import TextEncoding, sniff_encoding
from inspector.model.errors import NotThisKindError
from inspector.model.verdict import Cause
from inspector.stores.base import StoreOptions
from inspector.stores.index.readers import csv_rows, json_comments, json_layout, json_lines
from inspector.stores.index.readers.json_document import salvage
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import SAMPLE_SIZE
from inspector.stores.index.schema.layout import JSON, JSON_LINES, Layout, Route, value_at
from inspector.stores.index.schema.roles import no_hash_in
from inspector.stores.index.survey import Survey, choose_holder, no_such_records
from inspector.stores.index.text import (
    LONGEST_RECORD,
    Damage,
    as_file,
    lines_of,
    open_text,
    too_long,
)

_HEAD_SIZES = (1 << 18, 1 << 21, LONGEST_RECORD + (1 << 20))
"""A longer start of the file is read only if a shorter one shows no records."""
_JSON_START = re.compile(
    r"""(?:\s*+(?://|/\*|#|```)[^\r\n]*+)*+\s*+(?:\{\s*+["}\0]|\[\s*+["\[\]{\0]|[{[]\s*+\Z)"""
)
_LOG_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")


def survey_text(path: str, options: StoreOptions) -> Survey:
    with open_text(path) as (file, encoding):
        head = ""
        for size in _HEAD_SIZES:
            head += file.read(size - len(head))
            whole = len(head) < size
            try:
                found = _survey_head(path, head, whole, options)
            except NotThisKindError:
                if whole or not _may_begin_later(head):
                    raise
                if size == _HEAD_SIZES[-1]:
                    if not any(mark in head[-LONGEST_RECORD:] for mark in ",\r\n"):
                        raise too_long() from None
                    raise
            else:
                if whole or found.sample or size == _HEAD_SIZES[-1]:
                    break
    if encoding != TextEncoding():
        found.label += f", {encoding.label}"
    return found


def _may_begin_later(head: str) -> bool:
    """Whether the records may lie beyond the head: after a long member, or on a long line."""
    return head.lstrip().startswith(("{", "/*")) or head.count("\n") + head.count("\r") < 2


def _survey_head(path: str, head: str, whole: bool, options: StoreOptions) -> Survey:
    def unreadable(cause: Cause, clause: str) -> Survey:
        return Survey(path, options, Layout(JSON), "unreadable", damage=Damage(cause, clause, 1))

    is_log = path.lower().endswith(_LOG_SUFFIXES)
    if not head.strip("\0 \t\r\n"):
        if "\0" in head:
            return unreadable(Cause.ZERO_FILLED, "is filled with zeros")
        if is_log:
            return Survey(path, options, Layout(JSON_LINES), "JSON Lines")
        return unreadable(Cause.EMPTY, "is empty, as when its owner dies while rewriting it")
    lines = head if whole else head[: max(head.rfind("\n"), head.rfind("\r")) + 1]
    attempts: list[Callable[[], Survey | None]] = [
        lambda: _as_document(path, head, whole, options),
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
        return unreadable(Cause.ZERO_FILLED, "is filled with zeros at its start")
    if whole and is_json:
        broken = salvage(head)[1]
        if broken and broken.cause in (Cause.TRUNCATED, Cause.ZERO_FILLED):
            return unreadable(broken.cause, broken.clause)
        if broken and not refusal:
            raise no_hash_in(path, f", since it {broken.clause}")
    raise refusal or no_hash_in(path)


def _has_record_lines(text: str, at_least: int) -> bool:
    lines = [line for line in islice(lines_of(as_file(text)), 20) if line.strip()]
    lines = [line for line in lines if not line.startswith(json_lines.COMMENT_STARTS)]
    records = sum(json_lines.parse_line(line) is not None for line in lines)
    return records >= at_least and records * 2 >= len(lines)


def _as_lines(path: str, text: str, options: StoreOptions) -> Survey | None:
    if not _has_record_lines(text, at_least=1):
        return None
    records = json_lines.read_records(as_file(text), Layout(JSON_LINES), Damage())
    sample = [record for record, _, _ in islice(records, SAMPLE_SIZE)]
    if isinstance(sample[0], list) and all(isinstance(each, dict) for each in sample[0]):
        return None  # a whole document on one line
    declared = json_layout.declared_algorithm(sample[0], ())
    if isinstance(sample[0], dict) and all(map(field_names.is_about_the_index, sample[0])):
        del sample[0]  # it is a header line
    members = [pair for pair in map(json_lines.as_member, sample) if pair]
    keyed = len(members) == len(sample) and not any(
        field_names.is_field_name(name) or field_names.is_main_list(name) for name, _ in members[:1]
    )
    keyed = keyed or (len(members) * 2 > len(sample) > 2)
    if len(sample) == 1 and not path.lower().endswith(_LOG_SUFFIXES) and keyed:
        return None  # it was tried as a document
    layout = Layout(JSON_LINES, keyed=keyed)
    return Survey(path, options, layout, "JSON Lines", members if keyed else sample, declared)


def _as_csv(path: str, text: str, options: StoreOptions) -> Survey | None:
    layout = csv_rows.sniff(text, options.fields.get("hash"))
    if layout is None or _has_record_lines(text, at_least=1):
        return None
    rows = csv_rows.read_records(as_file(text), layout, Damage())
    sample = [cells for cells, _, _ in islice(rows, SAMPLE_SIZE)]
    label = f"CSV with {csv_rows.DELIMITERS.get(layout.delimiter, repr(layout.delimiter))}"
    return Survey(path, options, layout, label if layout.columns else f"{label}, no header", sample)


def _as_document(path: str, head: str, whole: bool, options: StoreOptions) -> Survey | None:
    if not head.lstrip().startswith(("{", "[", "//", "/*")):
        return None
    document, broken, hand_edited = salvage(head)
    if not isinstance(document, dict | list):
        return None
    trail, others = _trail_in(path, document, options)
    holder = json_layout.empty_holder(document) if trail is None and not broken else trail
    if holder is None:
        return None
    layout, sample = json_layout.sample_of(value_at(document, holder), holder)
    label = "JSON map" if layout.keyed else "JSON list"
    if trail is None:
        return Survey(path, options, layout, label)
    declared = json_layout.declared_algorithm(document, trail)
    if trail and not declared and not whole:
        declared = json_layout.algorithm_after_records(_tail(path))
    notes = (json_comments.NOTE,) if hand_edited else ()
    return Survey(path, options, layout, label, sample, declared, notes, others)


def _trail_in(
    path: str, document: Any, options: StoreOptions
) -> tuple[Route | None, tuple[str, ...]]:
    """The way to the records, and the labels of the other lists that hold hashes."""
    if name := options.fields.get("records"):
        trails = list(json_layout.containers_in(document))
        trails += json_layout.holders_in(document, None)
        labels = [json_layout.trail_label(trail) for trail in trails]
        for trail, label in zip(trails, labels, strict=True):
            if label == name or label.endswith(f".{name}"):
                return trail, ()
        raise no_such_records(path, name, list(dict.fromkeys(labels)))
    hash_name = options.fields.get("hash")
    trails = json_layout.holders_in(document, hash_name)
    if hash_name and not trails:
        # Any records will do, since choosing their roles then says which fields there are.
        trails = json_layout.holders_in(document, None)[:1]
        if not trails and json_layout.empty_holder(document) is None:
            trails = [()]
    if not trails:
        return None, ()
    # A list that was emptied stays the index, rather than its history taking its place.
    aside = all(any(field_names.is_side_list(str(step)) for step in trail) for trail in trails)
    if aside and json_layout.empty_holder(document):
        return None, ()
    chosen, others = choose_holder(path, [json_layout.trail_label(trail) for trail in trails])
    return trails[chosen], others


def _tail(path: str) -> str:
    with open(path, "rb") as file:
        encoding = sniff_encoding(file.peek())
        size = os.fstat(file.fileno()).st_size
        file.seek(max(size - 4096, 0) // 4 * 4)  # UTF-32 has units of 4 bytes.
        return encoding.decode(file.read(4096), "replace")
