"""Reads and edits one metadata file, and works out from a sample what such files hold."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from inspector.content.sample_proof import ENOUGH_TO_DOUBT
from inspector.model.digest import Digest
from inspector.model.encoding import sniff_encoding
from inspector.model.entry import Flaw
from inspector.model.errors import NotThisKindError, RepairError, StoreError
from inspector.model.step import Book, Edit, EditOutcome
from inspector.model.verdict import Cause
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, UnprovenError
from inspector.stores.index.entries import hash_reader
from inspector.stores.index.metadata_names import (
    FOLDERS_SEARCHED,
    SUFFIXES,
    listings,
    pairs_in,
    size_of,
)
from inspector.stores.index.proofs import first_with_its_hash
from inspector.stores.index.readers import json_document, json_shape
from inspector.stores.index.readers.json_lines import parse_line
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.algorithms import DIGITS_OF_MD5
from inspector.stores.index.schema.fields import (
    SAMPLE_SIZE,
    fields_called,
    fields_of,
    likeliest_hashes,
)
from inspector.stores.index.schema.layout import JSON, Layout, getter, leaves, value_at
from inspector.stores.index.schema.values import read_size
from inspector.stores.index.survey import Survey, surveyed
from inspector.system.files import open_regular

LAYOUT = Layout(JSON, keyed=True)
"""A record is the pair of the cached file's name and its description, like a member of a map."""
_LARGEST = 1 << 20
_DEEPEST_HASH = 2
_NO_DATA = (*SUFFIXES, *TEMPORARY_SUFFIXES, ".lock")


@dataclass(frozen=True)
class Description:
    text: str = ""
    fields: dict[str, Any] | None = None
    mtime: float | None = None
    flaw: Flaw | None = None


def read_description(path: str) -> Description:
    """Raises `OSError`."""
    descriptor, status = open_regular(path)
    with open(descriptor, "rb") as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        return Description(flaw=Flaw("The metadata file is over 1 MiB, and was not read."))
    try:
        text = sniff_encoding(content).decode(content)
        fields = parse_line(text)
        if isinstance(fields, dict):
            return Description(text, fields, status.st_mtime)
        flaw = _flaw_in(text)
    except (UnicodeError, StoreError):
        flaw = Flaw("The metadata file cannot be read as JSON.")
    return Description(mtime=status.st_mtime, flaw=flaw)


def _flaw_in(text: str) -> Flaw:
    if not text.strip():
        return Flaw("The metadata file is empty, as when its owner dies writing it.", Cause.EMPTY)
    if text.startswith("\0"):
        return Flaw("The metadata file is filled with zeros.", Cause.ZERO_FILLED)
    if text.lstrip().startswith("{") and (broken := json_document.salvage(text)[1]):
        return Flaw(f"The metadata file {broken.clause}.", broken.cause)
    return Flaw("The metadata file holds no JSON object.")


@dataclass(frozen=True)
class Habits:
    """How one owner writes its metadata files."""

    survey: Survey
    suffixes: tuple[str, ...] = SUFFIXES
    ending: str = ""
    """What a cached file's name usually has in the place of the suffix: `.bin` for `x.meta`."""
    dotted: bool = False
    """Every cached file has an extension."""
    undescribed: int = 0
    """How many other files were seen."""
    companions: frozenset[str] = frozenset()
    """The endings of what lies beside a cached file under its name: `.jpg`, `.headers`."""


class _Pair(NamedTuple):
    stem: str
    """The metadata file's path under the store, less its suffix."""
    endings: list[str]
    """Those of the files that it may describe."""
    fields: dict[str, Any]


def learn_habits(top: str, options: StoreOptions) -> Habits | None:
    """None if the folder is no cache of this sort. Raises `UnprovenError` if it only looks so."""
    pairs: list[_Pair] = []
    suffixes = set()
    undescribed = tried = 0
    for listing in islice(listings(top), FOLDERS_SEARCHED):
        others = {name for name in listing.files if not name.endswith(_NO_DATA)}
        for name, suffix, described in pairs_in(top, listing):
            others.difference_update(described)
            tried += 1
            path, stem = os.path.join(top, listing.folder, name), name.removesuffix(suffix)
            if tried <= SAMPLE_SIZE and (fields := one_record(path, options)):
                endings = [each.removeprefix(stem) for each in described]
                pairs.append(_Pair(os.path.join(listing.folder, stem), endings, fields))
                suffixes.add(suffix)
        undescribed += len(others)
        if tried >= SAMPLE_SIZE:
            break
    # A few such files deep among many others do not make the whole folder theirs.
    if not pairs or ("/" in pairs[0].stem and tried < undescribed):
        return None
    sample: list[Any] = [[pair.stem + pair.endings[0], pair.fields] for pair in pairs]
    named = replace(options, fields={**options.fields, "key": "(key)", "path": "(key)"})
    declared = json_shape.declared_algorithm(pairs[0].fields, ())
    try:
        survey = surveyed(top, LAYOUT, "a JSON file beside each file", sample, named, declared)
    except NotThisKindError:
        return None
    ending = _usual_ending(top, pairs, survey, options)
    beside = (each for pair in pairs if ending in pair.endings for each in pair.endings)
    return Habits(
        survey,
        tuple(suffix for suffix in SUFFIXES if suffix in suffixes),
        ending,
        all("." in os.path.basename(name) for name, _ in sample),
        undescribed,
        frozenset(beside) - {ending},
    )


def _usual_ending(top: str, pairs: list[_Pair], survey: Survey, options: StoreOptions) -> str:
    """Where a record has several files to choose from, its hash tells which; else their sizes."""
    read_hash, get_size = hash_reader(survey, options), getter(survey.roles.routes.get("size"))
    likeliest: dict[str, Digest] = {}
    disputed: dict[str, Digest] = {}
    endings = Counter[str]()
    ending_of: dict[str, str] = {}
    for pair in pairs:
        record = [pair.stem, pair.fields]
        own = {os.path.join(top, pair.stem + ending): ending for ending in pair.endings}
        sizes = {size_of(path) or 0: path for path in own}
        best = sizes.get(read_size(get_size(record)) or -1) or sizes[max(sizes)]
        endings[own[best]] += 1
        ending_of |= own
        if digest := read_hash(record):
            likeliest[best] = digest
            disputed |= dict.fromkeys(own if len(own) > 1 else (), digest)
    if proof := first_with_its_hash(disputed.items())[0]:
        return ending_of[proof]
    if not (options.family or options.algorithm or "hash" in options.fields):
        _require_proof(top, survey, likeliest)
    return endings.most_common(1)[0][0]


def _require_proof(top: str, survey: Survey, digests: dict[str, Digest]) -> None:
    """A photo's JSON may hold a perceptual hash, or that of the original before it was resized."""
    proof, failures = first_with_its_hash(digests.items())
    label = survey.roles.labels["hash"]
    is_plain = not field_names.hash_qualifier(tuple(label.split("."))) and any(
        digest.algorithm or len(digest.hex) >= DIGITS_OF_MD5 for digest in digests.values()
    )
    if not proof and failures >= (ENOUGH_TO_DOUBT if is_plain else 1):
        raise UnprovenError(
            f"The field {label} of the JSON files in {top} is not used: "
            "no file that was tried has that hash.",
            hint="If each should have it, say --family content.",
        )


def one_record(path: str, options: StoreOptions) -> dict[str, Any] | None:
    """The fields of a file that has the hash of one object, and is no index of many."""
    try:
        record = read_description(path).fields
    except OSError:
        return None
    if not record:
        return None
    fields = [each for each in fields_of([["", record]], LAYOUT) if each.names]
    called = fields_called(options.fields["hash"], fields) if "hash" in options.fields else []
    for each in called or [each for each in likeliest_hashes(fields) if each.qualifier is not None]:
        in_a_list = any(isinstance(step, int) for step in each.route[1:])
        in_a_map = (
            any(map(field_names.looks_like_file, each.names)) or len(each.names) > _DEEPEST_HASH
        )
        by_name = not called and len(each.names) > 1 and each.qualifier
        if each.values and not (in_a_list or in_a_map or by_name):
            return record
    return None


def edit_description(
    book: Book, content: bytes, edits: Sequence[Edit]
) -> tuple[bytes, list[EditOutcome]]:
    """The file is one record, so an edit only ever changes values in it."""
    encoding, outcomes = sniff_encoding(content), []
    try:
        text = encoding.decode(content)
        for edit in edits:
            now, old, new = (parse_line(each or "") for each in (text, edit.old, edit.new))
            if not (isinstance(now, dict) and new):
                raise ValueError
            if now == new or now != old:
                outcomes.append(EditOutcome.ALREADY if now == new else EditOutcome.CONFLICT)
                continue
            if text == edit.old:
                text = edit.new or ""
            else:
                for route, value in leaves(new):
                    if value_at(now, route) != value:
                        text = json_document.with_value(text, route, value)
            outcomes.append(EditOutcome.APPLIED)
        return encoding.encode(text), outcomes
    except (StoreError, ValueError):
        raise RepairError(
            f"{book.path} cannot be read as it was. Nothing was changed.",
            hint="Let its owner write it again, or restore it; then check it again.",
        ) from None
