"""The `manifest` store: one checksum file, or a folder of them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

from inspector.model.digest import SIZES, Digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, RepairError, StoreError
from inspector.model.step import Book, Edit, EditOutcome, Step
from inspector.model.verdict import Cause
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, choose_family, is_inside
from inspector.stores.common.skipped_folders import is_another_tools, is_passed_over
from inspector.stores.manifest import naming
from inspector.stores.manifest.folders import ManifestSearch, remains_of
from inspector.stores.manifest.opening import Opened, open_manifest
from inspector.stores.manifest.reader import NoRecordsError, Reading
from inspector.stores.manifest.sample import opened, sample_file
from inspector.stores.manifest.seen_paths import SeenPaths
from inspector.stores.manifest.sidecars import plain_sidecar
from inspector.system.files import stamp_at

if TYPE_CHECKING:
    from inspector.stores.manifest.repairs import Repairs

_NAMES_SEARCHED = 200_000
_MANIFESTS_SAMPLED = 40
_INDEX_SUFFIXES = (".json", ".jsonl", ".ndjson", ".db", ".sqlite", ".sqlite3")


class ManifestStore(Store):
    kind = "manifest"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        self._only: Opened | None = None
        self._walked: set[str] = set()
        self._repairs: Repairs | None = None
        if os.path.isdir(path):
            self._root = options.root or path
            self.info = self._open_folder()
        else:
            self._only = open_manifest(path, options.root)
            self._root = self._only.locator.base
            self.info = self._info([self._only], path, self._only.sample.label, self._only.notes)

    @classmethod
    def recognises(cls, path: str) -> bool:
        if os.path.isdir(path):
            return any(True for _ in ManifestSearch(path, _NAMES_SEARCHED))
        name = os.path.basename(path)
        if name.lower().endswith(_INDEX_SUFFIXES):
            return False
        try:
            with opened(path) as file:
                if file.read(16) == b"SQLite format 3\0":
                    return False
                file.seek(0)
                sample = sample_file(file)[0]
        except StoreError:
            return False
        if sample.records:
            return not sample.is_a_table
        cause = sample.refusal.cause if sample.refusal else None
        if cause is Cause.EMPTY:
            return not name.lower().endswith((".csv", ".tsv"))
        return naming.surely_a_manifest(name) or bool(cause and naming.maybe_a_manifest(name))

    def entries(self) -> Iterator[Entry]:
        if self._only:
            return chain.from_iterable(self._listed_and_remains(self._only))
        return self._entries_of_folder()

    def entries_of(self, part: str) -> Iterator[Entry]:
        if self._only or part == WHOLE_STORE:
            return super().entries_of(part)
        return self._entries_of_member(os.path.join(self.path, part))

    def part_touched_by(self, path: str) -> str | None:
        if path.endswith(TEMPORARY_SUFFIXES) and is_inside(path, self._root):
            return WHOLE_STORE
        stem, suffix = os.path.splitext(path)
        signed = stem if suffix in naming.SIGNATURE_SUFFIXES else path
        if self._only:
            return WHOLE_STORE if self.path in (path, signed) else None
        part = os.path.relpath(path, self.path)
        if not is_inside(path, self.path) or any(map(is_passed_over, part.split("/"))):
            return None
        if is_another_tools(self.path, part):
            return None
        if os.path.isdir(path) != (path in self._walked):
            return WHOLE_STORE  # a folder came or went, with whatever it holds
        if signed != path and naming.maybe_a_manifest(os.path.basename(signed)):
            return WHOLE_STORE  # it is a signature or a clearsigned manifest
        return part if naming.maybe_a_manifest(os.path.basename(path)) else None

    def describe(self, entry: Entry) -> Mapping[str, str]:
        return {} if entry.traits & Trait.TEMPORARY else {"Listed in": self._listing(entry)}

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if entry.traits & Trait.TEMPORARY:
            return super().steps_to_evict(entry)
        return self._repairs_for(entry).to_evict(entry)

    def steps_to_record(self, entry: Entry, digest: Digest, size: int) -> Sequence[Step]:
        if entry.traits & Trait.TEMPORARY:
            raise RepairError(f"{entry.key} is a temporary file, which has no record.")
        return self._repairs_for(entry).to_record(entry, digest, size)

    @classmethod
    def edit_text(
        cls, book: Book, content: bytes, edits: Sequence[Edit]
    ) -> tuple[bytes, list[EditOutcome]]:
        from inspector.stores.manifest.editing import edit_text

        return edit_text(book, content, edits)

    def _open_folder(self) -> StoreInfo:
        walk = ManifestSearch(self.path, _NAMES_SEARCHED)
        refusals: list[StoreError] = []
        found = list(islice(self._open_members(walk, refusals), _MANIFESTS_SAMPLED))
        if not found and not walk.finished:
            found = list(islice(self._open_members(ManifestSearch(self.path), refusals), 1))
        if not found and refusals:
            raise refusals[0]
        if not found:
            raise NotThisKindError(
                f"{self.path} holds no manifest or sidecar file: no hashes were found in it.",
                hint="Give the path of the cache's index or checksum file.",
            )
        self._walked = walk.folders
        if walk.finished and len(found) == 1 and not refusals:
            only = found[0]
            notes = [f"Reading {os.path.relpath(only.path, self.path)}.", *only.notes]
            return self._info(found, only.path, only.sample.label, notes)
        sidecars = sum(bool(each.target) for each in found)
        kinds = ["manifests"] * (sidecars < len(found)) + ["sidecar files"] * (sidecars > 0)
        where = f"its own place under {self._root}" if self.options.root else "its own folder"
        unless = ", or where its format says" * any(naming.own_base(each.path) for each in found)
        note = f"The names in each checksum file start from {where}{unless}."
        return self._info(found, None, " and ".join(kinds), [note])

    def _open_members(self, walk: ManifestSearch, refusals: list[StoreError]) -> Iterator[Opened]:
        for path in walk:
            try:
                base, given = self._base_of(path), bool(self.options.root)
                member = open_manifest(path, base, prefer_root=given)
            except StoreError as error:
                if naming.surely_a_manifest(os.path.basename(path)):
                    refusals.append(error)
            else:
                yield member

    def _info(
        self, found: list[Opened], index: str | None, label: str, notes: Sequence[str]
    ) -> StoreInfo:
        self._require_algorithm_to_fit(found)
        paths = [path for each in found for path in each.sampled_paths]
        family, why = choose_family(self._root, paths, self.options)
        # A sidecar is moved to quarantine whole, so its own folder belongs to the store too.
        home = self.path if not self._only else os.path.dirname(self.path)
        folders = [self._root] if self._only and not self._only.target else [self._root, home]
        return StoreInfo(family, tuple(dict.fromkeys(folders)), index, label, notes=(*notes, why))

    def _require_algorithm_to_fit(self, found: list[Opened]) -> None:
        asked = self.options.algorithm
        records = [record for each in found for record in each.sample.records]
        lengths = {len(record.hex) for record in records if not record.algorithm} - {0}
        if asked in SIZES and lengths and SIZES[asked] * 2 not in lengths:
            raise StoreError(
                f"The hashes in {self.path} have {max(lengths)} hex digits, and those of {asked} "
                f"have {SIZES[asked] * 2}.",
                hint="Leave out --algorithm, and it is found by trial.",
            )

    def _reading(self, path: str, base: str) -> Reading:
        has_files = self.info.family is Family.CONTENT
        return Reading(
            path,
            base,
            Trait.ONLY_COPY if has_files else 0,
            algorithm=self.options.algorithm,
            zone=self.options.zone,
            has_files=has_files,
        )

    def _listed_and_remains(self, only: Opened) -> Iterator[Iterator[Entry]]:
        reading = self._reading(self.path, self._root)
        reading.locator = only.locator
        yield reading.entries()
        if reading.has_files:
            yield remains_of(self._root, reading.folders, reading.listed)

    def _entries_of_folder(self) -> Iterator[Entry]:
        walk, listed, folders, any_found = ManifestSearch(self.path), SeenPaths(), set(), False
        # Whatever the user says, and the single manifest of a folder, take the long way.
        said = self.options.root or self.options.algorithm or self.info.index or self.path == "/"
        hurry, start = self.info.family is Family.CONTENT and not said, len(self.path) + 1
        for path in walk:
            plain = hurry and plain_sidecar(self.path, path[start:], walk.siblings, Trait.ONLY_COPY)
            for entry in [plain] if plain else self._entries_of_member(path):
                any_found = True
                if entry.path:
                    listed.add(entry.path, "")
                    folders.add(entry.path.rpartition("/")[0])
                yield entry
        self._walked = walk.folders
        if not any_found:
            raise StoreError(
                f"{self.path} no longer holds any manifest or sidecar file.",
                hint="Check that its disk is mounted.",
            )
        for folder, error in walk.unreadable.items():
            key, reason = f"{folder}/", error.strerror or "it cannot be read"
            flaw = Flaw(f"The folder cannot be searched for checksum files: {reason}.")
            yield Entry(f"index:{key}", key, flaw=flaw)
        yield from remains_of(self._root, folders, listed)

    def _entries_of_member(self, path: str) -> Iterator[Entry]:
        reading = self._reading(path, self._base_of(path))
        reading.part = os.path.relpath(path, self.path)
        reading.id_prefix, reading.key_root = f"{reading.part}:", self._root
        reading.dated, reading.prefer_base = path != self.info.index, bool(self.options.root)
        certain = naming.surely_a_manifest(os.path.basename(path))
        try:
            yield from reading.entries()
        except NoRecordsError as error:
            if error.refusal.cause is Cause.EMPTY and naming.own_base(path) and certain:
                return  # dpkg writes an empty md5sums for a package that has no files
            if certain or (error.refusal.cause and naming.is_named_for_sums(path)):
                reason = f"The checksum file {error.refusal.reason}"
                yield reading.flawed(Flaw(reason, error.refusal.cause))
        except StoreError as error:
            if os.path.lexists(path) and not os.path.isdir(path):
                yield reading.flawed(Flaw(error.message))

    def _base_of(self, manifest: str) -> str:
        """For a member of a folder: its own folder, or the same place under `--root`."""
        base = naming.own_base(manifest) or os.path.dirname(manifest)
        if not self.options.root:
            return base
        inner = os.path.relpath(base, self.path) if is_inside(base, self.path) else "."
        return os.path.normpath(os.path.join(self.options.root, inner))

    def _listing(self, entry: Entry) -> str:
        return self.path if self._only else os.path.join(self.path, entry.part)

    def _repairs_for(self, entry: Entry) -> Repairs:
        from inspector.stores.manifest.repairs import Repairs

        path = self._listing(entry)
        known = self._repairs
        if not known or (known.path, known.stamp) != (path, stamp_at(path)):
            base = self._root if self._only else self._base_of(path)
            known = self._repairs = Repairs(self.kind, path, base)
        return known
