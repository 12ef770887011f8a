"""The store itself. What reads and edits an index is imported only when one is opened."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from copy import copy

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import (
    NotThisKindError,
    RepairError,
    StoreError,
    UsageError,
    cannot_read,
)
from inspector.model.step import Book, Edit, EditOutcome, Step
from inspector.stores.base import WHOLE_STORE, Store, StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, is_inside
from inspector.stores.index import candidates


class IndexStore(Store):
    kind = "index"

    def __init__(self, path: str, options: StoreOptions) -> None:
        from inspector.stores.index.index_file import open_index

        super().__init__(path, options)
        self._index = open_index(path, options)
        self.info = self._index.info()

    def reopened(self, options: StoreOptions) -> IndexStore:
        from inspector.stores.index.index_file import open_index

        store, old, new = copy(self), self._index, open_index(self.path, options)
        if (new.path, new.root) == (old.path, old.root):
            new.known_layout = old.shelf or old.known_layout
        store.options, store._index, store.info = options, new, new.info()
        return store

    @classmethod
    def recognises(cls, path: str) -> bool:
        if os.path.isdir(path):
            return bool(candidates.candidates_in(path))
        return candidates.may_be_index(path)

    def entries(self) -> Iterator[Entry]:
        from inspector.stores.index.readers.json_document import RecordsGoneError

        self._follow_owner()
        try:
            yield from self._index.entries()
        except OSError as error:
            raise cannot_read(self._index.path, error) from None
        except RecordsGoneError:
            raise StoreError(
                f"{self._index.path} no longer holds its records where it did.",
                hint="Open it again.",
            ) from None

    def glimpse(self) -> Iterator[Entry]:
        return self._index.glimpse()

    def _follow_owner(self) -> None:
        """Survey the index again if it was written: it may have gained its first records."""
        from inspector.stores.index.index_file import open_file, stamp_of_index
        from inspector.stores.index.schema.layout import CSV

        old = self._index
        if stamp_of_index(old.path) == old.stamp:
            return
        try:
            new = open_file(old.path, self.options if old.tool else old.options)
        except (StoreError, UsageError) as error:
            # The fields that were chosen still serve, though the new sample would not show them.
            layout = old.survey.layout
            header_gone = layout.format == CSV and isinstance(error, NotThisKindError)
            if old.survey.sample and not header_gone:
                return
            raise
        # Files that were found are evidence. None found, perhaps in a torn sample, is not.
        found_files = old.survey.sample and old.family[0] is Family.CONTENT
        new.settled_family = old.family if found_files else old.settled_family
        new.known_layout = old.shelf or old.known_layout
        self._index, self.info = new, new.info()

    def part_touched_by(self, path: str) -> str | None:
        index = self._index.path
        if path.removesuffix("-wal") in (index, os.path.realpath(index)) or path == index:
            return WHOLE_STORE
        holds_files = self.info.family is Family.CONTENT
        shelf = self._index.shelf
        is_ours = is_inside(path, self._index.root) or (shelf and is_inside(path, shelf.folder))
        if holds_files and path.endswith(TEMPORARY_SUFFIXES) and is_ours:
            return WHOLE_STORE
        return None

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        self._require_repairable(entry)
        # The index is never moved, though it may list itself or hold the bytes in a cell.
        moves = [] if entry.path == self._index.path else super().steps_to_evict(entry)
        if entry.traits & Trait.TEMPORARY:
            return moves
        return [*self._index.steps.drop(entry), *moves]

    def steps_to_record(self, entry: Entry, digest: Digest, size: int) -> Sequence[Step]:
        self._require_repairable(entry)
        if entry.traits & Trait.TEMPORARY:
            raise RepairError(f"{entry.key} is a temporary file, and has no record.")
        if self._index.shelving.by_record:
            raise RepairError(
                f"The file of {entry.key} is named by its hash, so the record cannot be rewritten.",
                hint="Evict it with --evict-only, and its owner will store it again.",
            )
        return [self._index.steps.rewrite(entry, digest, size)]

    def _require_repairable(self, entry: Entry) -> None:
        if self.info.check_only:
            raise RepairError(self.info.check_only, hint="Repair it with its own tool.")
        if entry.id.startswith("index:") or self._index.survey.damage or self._index.torn:
            raise RepairError(
                f"{self._index.path} is itself broken, so it is neither evicted nor rewritten.",
                hint="Let its owner write it again, or restore it; then check it again.",
            )
        if not self._index.survey.roles.routes and not entry.traits & Trait.TEMPORARY:
            raise RepairError(f"{entry.key} is no longer in the index.", hint="Check it again.")

    @classmethod
    def edit_text(
        cls, book: Book, content: bytes, edits: Sequence[Edit]
    ) -> tuple[bytes, list[EditOutcome]]:
        from inspector.stores.index.edit.text import edit_text

        return edit_text(book, content, edits)
