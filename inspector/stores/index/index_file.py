"""One index file, surveyed and ready to be read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import starmap
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from inspector.model.digest import algorithms_of_size, unshortened
from inspector.model.entry import Cell, Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, StoreError, UsageError, cannot_read
from inspector.model.step import SQLITE
from inspector.stores.base import StoreInfo, StoreOptions
from inspector.stores.common.listed_files import (
    TEMPORARY_SUFFIXES,
    choose_family,
    is_inside,
    remains_in,
)
from inspector.stores.index import candidates
from inspector.stores.index.blob_layout.choice import LayoutChoice, choose_layout, on_shelf
from inspector.stores.index.blob_layout.layout import BlobLayout
from inspector.stores.index.entries import Placement, entry_maker
from inspector.stores.index.formats import with_format
from inspector.stores.index.known_tools import KnownTool, seal_on, tool_of
from inspector.stores.index.metadata_names import Siblings, suffix_of
from inspector.stores.index.origin_matching import Tails, are_matched_by_tails
from inspector.stores.index.readers import csv_rows, json_document
from inspector.stores.index.readers.json_shape import trail_label
from inspector.stores.index.readers.log_events import all_records, living_records
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.algorithms import does_not_fit
from inspector.stores.index.schema.fields import listing
from inspector.stores.index.schema.layout import JSON, JSON_LINES, as_text, value_at
from inspector.stores.index.schema.roles import no_hash_in, require_known_roles
from inspector.stores.index.schema.values import is_url, read_digest
from inspector.stores.index.survey import Survey, not_checked, survey_text
from inspector.stores.index.text import Damage, lines_from, open_text
from inspector.system.files import stamp_at
from inspector.system.sqlite.connect import MAGIC

if TYPE_CHECKING:
    from inspector.stores.index.edit.steps import StepWriter

_FILES_TRIED = 40


@dataclass
class OpenedIndex:
    path: str
    options: StoreOptions
    survey: Survey
    stamp: str
    tool: KnownTool | None = None
    settled_family: tuple[Family, str] | None = None
    """The family as an earlier reading chose it, which evicting files must not change."""
    known_layout: BlobLayout | None = None
    """Where an earlier reading found the files. Losing them must not lose their place."""
    torn: bool = False
    """Whether the last whole reading found it broken."""

    @property
    def root(self) -> str:
        return self.options.root or os.path.dirname(self.path)

    @cached_property
    def _sampled_names(self) -> list[str]:
        route = self.survey.roles.routes.get("path")
        found = (as_text(value_at(record, route)) for record in self.survey.sample if route)
        return [name for name in found if name and not is_url(name)]

    @cached_property
    def placement(self) -> Placement:
        sample = self._sampled_names
        slanted = [name for name in sample if "\\" in name]
        from_windows = (
            bool(slanted)
            and not any("/" in name for name in sample)
            and not any(os.path.lexists(os.path.join(self.root, name)) for name in slanted[:20])
        )
        return Placement(self.root, from_windows)

    @cached_property
    def _sampled_entries(self) -> list[Entry]:
        """With no regard to their files."""
        if not self.survey.roles.routes:
            return []
        make = entry_maker(self.survey, self.options, self.placement, 0)
        return list(filter(None, (make(record, "", "") for record in self.survey.sample)))

    @property
    def lists_several_files(self) -> bool:
        """False for a caption whose two ids pass for a map of keys to hashes."""
        return sum(field_names.looks_like_file(entry.key) for entry in self._sampled_entries) > 1

    @cached_property
    def shelving(self) -> LayoutChoice:
        if self.tool or self.survey.layout.body or self.options.family is Family.CHECKSUM:
            return LayoutChoice()
        paths = map(self.placement.path_of, self._sampled_names)
        named = sum(os.path.isfile(path) for path in paths if path)
        return choose_layout(
            self.root, self._sampled_entries, named, self.options, self.known_layout
        )

    @property
    def shelf(self) -> BlobLayout | None:
        return self.shelving.shelf

    @cached_property
    def family(self) -> tuple[Family, str]:
        if self.shelf:
            return Family.CONTENT, f"A content cache: its files are {self.shelf.label}."
        if (body := self.survey.layout.body) and self.options.family is not Family.CHECKSUM:
            return Family.CONTENT, f"A content cache: its bytes are in the column {body}."
        paths = map(self.placement.path_of, dict.fromkeys(self._sampled_names))
        return self.settled_family or choose_family(self.root, paths, self.options)

    def info(self) -> StoreInfo:
        survey = self.survey
        fields = dict(survey.roles.labels)
        if survey.layout.trail:
            fields["records"] = trail_label(survey.layout.trail)
        notes = [self.family[1], *self.shelving.notes, *survey.notes, *survey.roles.notes]
        if self.tool and self.tool.zone:
            notes = [note for note in notes if "--tz" not in note]  # its zone is no assumption
        if self.placement.backslashes:
            notes.append("Backslashes in its paths are read as separators of folders.")
        folders = [self.root, os.path.dirname(self.path)]
        if self.shelf and not is_inside(self.shelf.folder, self.root):
            folders.append(self.shelf.folder)
        return StoreInfo(
            self.family[0],
            tuple(dict.fromkeys(folders)),
            self.path,
            survey.label,
            fields,
            tuple(notes),
            self.tool.check_only if self.tool else seal_on(self.path),
            saved_whole=survey.layout.format == JSON,
        )

    def entries(self) -> Iterator[Entry]:
        damage = self.survey.damage or Damage()
        if self.survey.roles.routes:
            entries = self._listed(self._records(damage))
            if are_matched_by_tails(self._sampled_entries, self.options):
                make = entry_maker(self.survey, self.options, self.placement, 0)
                tails = Tails(filter(None, starmap(make, self._records(Damage()))))
                entries = map(tails.mark, entries)
            if any(with_format(entry).format for entry in self._sampled_entries):
                entries = map(with_format, entries)
            yield from entries
        self.torn, name = damage.cause is not None, os.path.basename(self.path)
        for label in filter(field_names.is_unfinished_list, self.survey.others):
            key = f"{name}#{label}"
            yield Entry(f"index:{key}", key, flaw=Flaw(not_checked([label])))
        if doubt := self.shelving.doubt:
            yield Entry(f"index:{name}#files", f"{name}#files", flaw=doubt)
        if flaw := damage.flaw():
            yield Entry(f"index:{name}", name, flaw=flaw)

    def glimpse(self) -> Iterator[Entry]:
        """A log's first lines, before the search of all of it for lines that delete them."""
        if self.survey.roles.routes and self.survey.layout.format == JSON_LINES:
            with suppress(OSError):  # reading the entries will say why
                yield from self._listed(all_records(self.path, self.survey.layout, Damage()))

    def _listed(self, records: Iterator[tuple[Any, str, Any]]) -> Iterator[Entry]:
        holds_files = self.family[0] is Family.CONTENT
        traits = Trait.ONLY_COPY | Trait.DOWNLOAD if holds_files else 0
        layout = self.survey.layout
        in_cells = holds_files and bool(layout.body)
        holds_files = holds_files and not in_cells
        by_name = holds_files and not self.shelf
        make = entry_maker(self.survey, self.options, self.placement, traits * by_name)
        if self.shelf:
            make = on_shelf(make, self.shelf, traits)
        top = self.shelf.folder if self.shelf else self.root
        folders, listed_remains = {self.root, top}, set()
        for record, raw, locator in records:
            entry = make(record, raw, locator)
            if entry is None:
                continue
            if self.tool:
                entry = self.tool.claim(entry, record)
            elif in_cells:
                cell = Cell(str(layout.trail[0]), layout.body, locator)
                entry = replace(entry, path=self.path, cell=cell, traits=traits)
            elif path := entry.path:
                folders.add(path[: path.rfind("/")])
                if path.endswith(TEMPORARY_SUFFIXES):
                    listed_remains.add(path)
            yield entry
        if holds_files and not self.tool:
            listed_remains.add(self.path)
            top = self.root if is_inside(top, self.root) else top
            yield from remains_in(top, folders, lambda path: path not in listed_remains)

    def _records(self, damage: Damage) -> Iterator[tuple[Any, str, Any]]:
        layout = self.survey.layout
        if layout.format == SQLITE:
            from inspector.stores.index.readers.sqlite_table import read_rows

            yield from read_rows(self.path, layout, damage)
            return
        if layout.format == JSON_LINES:
            yield from living_records(self.path, layout, damage)
            return
        with open_text(self.path) as (file, _):
            if layout.format == JSON:
                yield from json_document.read_records(file, layout.trail, layout.keyed, damage)
            else:
                yield from csv_rows.read_records(lines_from(file.readline), layout, damage)

    @cached_property
    def steps(self) -> StepWriter:
        from inspector.stores.index.edit.steps import StepWriter

        return StepWriter("index", self.path, self.survey, self.options)


def stamp_of_index(path: str) -> str:
    return f"{stamp_at(path)} {stamp_at(os.path.realpath(path) + '-wal')}"


def open_index(path: str, options: StoreOptions) -> OpenedIndex:
    require_known_roles(options)
    return _open_folder(path, options) if os.path.isdir(path) else open_file(path, options)


def records_sampled_in(path: str) -> int:
    """0 if the file is no index, or one that does not open unaided."""
    try:
        return len(open_file(path, StoreOptions()).survey.sample)
    except (StoreError, UsageError):
        return 0


def open_file(path: str, options: StoreOptions) -> OpenedIndex:
    stamp, head = stamp_of_index(path), candidates.head_of(path)
    if candidates.is_pickle(path, head):
        raise StoreError(
            f"{path} is a Python pickle. Loading one can run any code, so it is never opened.",
            hint="Have its owner export it as JSON, and check that file.",
        )
    try:
        return _unless_whole(_surveyed(path, options, stamp, head))
    except NotThisKindError:
        may_have_etags = head.startswith(MAGIC) or b"etag" in head.lower().translate(None, b"\0_-")
        if "hash" in options.fields or not may_have_etags:
            raise
        if index := _by_etags(path, options, stamp, head):
            return index
        raise


def _unless_whole(index: OpenedIndex) -> OpenedIndex:
    """Refuse to take an MD5, say, for the start of the longer hash that --algorithm names."""
    short = unshortened(index.survey.roles.algorithm)
    if not short or not index.options.algorithm:
        return index
    from inspector.stores.index.proofs import first_with_its_hash, named_files

    asked, digits = short
    for whole in algorithms_of_size(digits // 2)[:1]:
        read = partial(read_digest, algorithm=whole)
        if first_with_its_hash(named_files(index.path, index.survey, index.options, read))[0]:
            raise does_not_fit(index.path, digits, asked)
    return index


def _by_etags(path: str, options: StoreOptions, stamp: str, head: bytes) -> OpenedIndex | None:
    from inspector.stores.index import etags

    try:
        index = _surveyed(path, etags.as_hashes(options), stamp, head)
    except (StoreError, UsageError):
        return None
    if "hash" not in index.survey.roles.routes:
        return None
    index.survey = etags.proven(path, index.survey, options)
    return index


def _surveyed(path: str, options: StoreOptions, stamp: str, head: bytes) -> OpenedIndex:
    try:
        if not head.startswith(MAGIC):
            return OpenedIndex(path, options, survey_text(path, options), stamp)
        from inspector.stores.index.readers import sqlite_table

        tool = tool_of(path, sqlite_table.columns_by_table(path))
        options = tool.options(options) if tool else options
        return OpenedIndex(path, options, sqlite_table.survey_database(path, options), stamp, tool)
    except OSError as error:
        raise cannot_read(path, error) from None


def _open_folder(folder: str, options: StoreOptions) -> OpenedIndex:
    found: list[OpenedIndex] = []
    refusals: dict[str, StoreError | UsageError] = {}
    for path in candidates.candidates_in(folder)[:_FILES_TRIED]:
        try:
            index = open_file(path, options)
        except NotThisKindError:
            continue
        except (StoreError, UsageError) as error:
            refusals[path] = error
        else:
            # Cached data may be empty or cut off too, so only its name can make that an index.
            if candidates.is_named_as_index(path) or _lists_objects(index.survey):
                found.append(index)
    paths = [index.path for index in found] + list(refusals)
    if len(paths) > 1:
        siblings = Siblings(folder)
        lists = {index.path for index in found if index.lists_several_files}
        paths = [path for path in paths if path in lists or not _describes_a_file(path, siblings)]
    paths = [path for path in paths if candidates.is_named_as_index(path)] or paths
    if len(paths) > 1:
        names = [os.path.basename(path) for path in paths]
        raise StoreError(
            f"{folder} holds several indexes: {listing(names)}.",
            hint=f"Give the path of one, such as {paths[0]}.",
        )
    if not paths:
        raise no_hash_in(folder, " in the files directly in it")
    if paths[0] in refusals:
        raise refusals[paths[0]]
    return next(index for index in found if index.path == paths[0])


def _lists_objects(survey: Survey) -> bool:
    """One record with some value that looks like a hash is only a settings file or a caption."""
    return len(survey.sample) > survey.roles.hash_is_a_guess


def _describes_a_file(path: str, siblings: Siblings) -> bool:
    name = os.path.basename(path)
    suffix = "" if candidates.is_named_as_index(path) else suffix_of(name)
    return bool(suffix and siblings.described_by(name, suffix))
