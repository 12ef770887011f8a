"""Turns the metadata files of a folder into entries."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.origins.key_paths import names_in
from inspector.stores.base import WHOLE_STORE, StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, remains_in
from inspector.stores.common.walk import require_folder
from inspector.stores.index.entries import Placement, entry_maker
from inspector.stores.index.formats import with_format
from inspector.stores.index.metadata_names import Siblings, listings, size_of, suffix_of
from inspector.stores.index.origin_matching import Tails, are_matched_by_tails
from inspector.stores.index.readers import json_document
from inspector.stores.index.readers.json_lines import parse_line
from inspector.stores.index.schema.layout import value_at
from inspector.stores.index.schema.values import read_size
from inspector.stores.metadata.descriptions import Description, Habits, read_description


class DescribedFiles:
    def __init__(self, top: str, habits: Habits, options: StoreOptions, family: Family) -> None:
        self._top, self._habits, self._options = top, habits, options
        self._traits = Trait.ONLY_COPY | Trait.DOWNLOAD if family is Family.CONTENT else 0
        self._make = entry_maker(habits.survey, options, Placement(top), self._traits)
        self._folders: set[str] = set()
        self._tails: Tails | None = None

    def entries(self) -> Iterator[Entry]:
        require_folder(self._top)
        sample = (self._make(record, "", None) for record in self._habits.survey.sample)
        if are_matched_by_tails(filter(None, sample), self._options):
            self._tails = Tails(self._listed())
        listed_remains = set()
        for entry in self._listed():
            if entry.path and entry.path.endswith(TEMPORARY_SUFFIXES):
                listed_remains.add(entry.path)
            yield self._marked(entry)
        folders = (os.path.normpath(os.path.join(self._top, each)) for each in self._folders)
        yield from remains_in(self._top, folders, lambda path: path not in listed_remains)

    def entries_of(self, part: str) -> Iterator[Entry]:
        folder, name = os.path.split(part)
        if entry := self._entry(folder, name, Siblings(os.path.join(self._top, folder))):
            yield self._marked(entry)

    def part_touched_by(self, part: str) -> str | None:
        path, suffixes = os.path.join(self._top, part), self._habits.suffixes
        if os.path.isdir(path) != (part in self._folders or part == "."):
            return WHOLE_STORE  # a folder came or went, with whatever it holds
        if suffix_of(part, suffixes):
            return part
        # Where x.meta describes x.*, the file's name was a guess until it came.
        stem = os.path.splitext(part)[0]
        parts = (each + suffix for each in (stem, os.path.splitext(stem)[0]) for suffix in suffixes)
        return next((each for each in parts if os.path.lexists(f"{self._top}/{each}")), None)

    def rewritten(self, entry: Entry, digest: Digest, size: int) -> str:
        from inspector.stores.index.edit.steps import values_to_record

        text, record = entry.raw, [entry.key, parse_line(entry.raw)]
        for route, value in values_to_record(self._habits.survey, entry, record, digest, size):
            text = json_document.with_value(text, route[1:], value)
        return text

    def _marked(self, entry: Entry) -> Entry:
        return self._tails.mark(entry) if self._tails else entry

    def _listed(self) -> Iterator[Entry]:
        folders = set()
        for listing in listings(self._top):
            folders.add(listing.folder)
            if listing.error:
                key = f"{listing.folder or '.'}/"
                reason = f"The folder cannot be read: {listing.error.strerror}."
                yield Entry(f"index:{key}", key, flaw=Flaw(reason))
            siblings = Siblings(os.path.join(self._top, listing.folder), listing.files)
            yield from filter(
                None, (self._entry(listing.folder, n, siblings) for n in listing.files)
            )
        self._folders = folders

    def _entry(self, folder: str, name: str, siblings: Siblings) -> Entry | None:
        suffix = suffix_of(name, self._habits.suffixes)
        if not suffix or siblings.is_described(name, self._habits.suffixes):
            return None
        part, described = os.path.join(folder, name), siblings.described_by(name, suffix)
        try:
            found = read_description(os.path.join(self._top, part))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            reason = f"The metadata file cannot be read: {error.strerror or error}."
            found = Description(flaw=Flaw(reason))
        # A lone JSON file may be anything, unless it has a hash where the others do.
        is_meant = bool(described) or suffix != ".json"
        if found.fields is None:
            flawed = Entry(f"index:{part}", part, part=part, listed_at=found.mtime, flaw=found.flaw)
            return flawed if is_meant else None
        stem = name.removesuffix(suffix)
        target = self._target(folder, stem, described, found.fields)
        if target is None:
            flaw = Flaw(f"It may describe any of {', '.join(described[:5])}.")
            return Entry(f"index:{part}", part, part=part, flaw=flaw)
        key = os.path.join(folder, target)
        entry = self._make([key, found.fields], found.text, None) or self._unhashed(key, found)
        is_like_the_others = entry.recorded and ("." in target or not self._habits.dotted)
        if not (is_meant or is_like_the_others):
            return None
        return replace(with_format(entry), id=f"record:{part}", part=part, listed_at=found.mtime)

    def _unhashed(self, key: str, found: Description) -> Entry:
        path = os.path.join(self._top, key) if self._traits else None
        return Entry(key, key, None, path, self._traits, found.text)

    def _target(
        self, folder: str, stem: str, described: list[str], fields: dict[str, Any]
    ) -> str | None:
        """The name of the file that is described, there or not. None if it cannot be told."""
        if described == [stem]:
            return stem
        usual = stem + self._habits.ending
        texts = (value for value in fields.values() if isinstance(value, str))
        mentioned = [name for text in texts for name in names_in(text)[-1:]]
        if not self._habits.ending:
            # Its own file is gone: x.bin.json is not the record of x.bin.sig.
            return next((name for name in described if name in mentioned), stem)
        if fitting := next((name for name in (*mentioned, usual) if name in described), None):
            return fitting
        route = self._habits.survey.roles.routes.get("size")
        size = read_size(value_at([stem, fields], route)) if route else None
        paths = {name: os.path.join(self._top, folder, name) for name in described}
        # The thumbnail that outlives a video must not be judged, and replaced, as that video.
        own = [name for name in described if name[len(stem) :] not in self._habits.companions]
        own = [name for name in described if size and size_of(paths[name]) == size] or own
        if not own:
            return next((name for name in mentioned if name.startswith(f"{stem}.")), usual)
        return own[0] if len(own) == 1 else None
