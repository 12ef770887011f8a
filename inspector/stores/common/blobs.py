"""The base of stores whose files are named by their hash, and named for people by listings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from inspector.model.entry import Entry, Flaw, Trait
from inspector.model.errors import RepairError
from inspector.model.step import Step
from inspector.model.text import count
from inspector.stores.base import StoreOptions
from inspector.stores.common.listings import Listings
from inspector.stores.common.tree import FoundFile, TreeStore
from inspector.stores.common.walk import Listing, require_folder

ASKED_FOR_BY_HASH = Trait.ADDRESSED | Trait.GIVEN | Trait.VERBATIM | Trait.FOUND_BY_FILE


class BlobStore(TreeStore):
    versions: ClassVar[str] = "(?s).*"
    """The pattern of the layout versions that are known. No other is checked or repaired."""
    has_listings: ClassVar[bool] = True

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if not re.fullmatch(self.versions, version := self.version()):
            refusal = (
                f"This {self.title} has layout version {version}, which this cache-inspector does "
                "not know, so nothing in it was checked."
            )
            self.info = replace(self.info, check_only=refusal)

    def version(self) -> str:
        return real_name(self.path)

    def read_listings(self, listings: Listings) -> None:
        """Override this to name the blobs, and to say which of them must be there."""

    @cached_property
    def listings(self) -> Listings:
        listings = Listings(self.path)
        self.read_listings(listings)
        return listings

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        if refusal := self.info.check_only:
            yield Entry("layout", os.path.basename(self.path), flaw=Flaw(refusal))
            return
        vars(self).pop("listings", None)
        unseen = {os.path.dirname(relative) for relative in self.listings.needed}
        for entry in super().entries():
            unseen.discard(entry.part)
            yield entry
        for folder in sorted(unseen):
            yield from self.entries_under(folder)
        yield from self.listings.flawed

    def entries_of(self, part: str) -> Iterator[Entry]:
        return self.entries() if self.info.check_only else super().entries_of(part)

    def entries_in(self, listing: Listing, part: str) -> Iterator[Entry]:
        if not listing.error:
            needed = map(os.path.split, self.listings.needed)
            absent = {name for folder, name in needed if folder == part} - set(listing.files)
            listing.files += sorted(absent)
        return super().entries_in(listing, part)

    def entry_of(self, file: FoundFile) -> Entry:
        entry = super().entry_of(file)
        if not entry.recorded:
            return entry
        named = self.listings.named(entry.recorded.hex)
        key = named.key if named else self.key_of(file)
        name, source = self.at_origin(file.relative)
        is_needed = file.relative in self.listings.needed
        return Entry(
            file.relative,
            key,
            entry.recorded,
            file.path,
            self.traits & ~Trait.FOUND_BY_FILE if is_needed else self.traits,
            size=named.size if named else None,
            source=source,
            name=None if name == key else name,
            part=file.part,
            locator=named.owner if named else "",
        )

    def key_of(self, file: FoundFile) -> str:
        """The key of a blob that no listing names."""
        return file.relative

    def at_origin(self, relative: str) -> tuple[str, str | None]:
        """A blob's name at the origin under check, and its source if the store records one."""
        return relative, None

    def facts_of(self, entry: Entry) -> Mapping[str, str | None]:
        if not entry.recorded:
            return {}
        facts = {}
        if named := self.listings.named(entry.recorded.hex):
            facts["Belongs to"] = named.owner
            facts["Also listed"] = f"{count(named.others, 'time')} more" if named.others else ""
        elif self.has_listings:
            facts["Belongs to"] = "nothing that was found to name it"
        return facts | {"Refetched by": self.command_to_refetch(entry)}

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if entry.path and not os.path.lexists(entry.path):
            command = self.command_to_refetch(entry)
            raise RepairError(
                "It is not there, so there is nothing to evict.",
                hint=f"Run: {command}" if command else "Name a copy of the store with --origin.",
            )
        if entry.flaw and self.traits & Trait.ONLY_COPY:
            raise RepairError(
                "It is the only listing of its blobs, so it is never moved.",
                hint="Pull or copy the image or model again.",
            )
        return super().steps_to_evict(entry)


def real_name(folder: str) -> str:
    """The name of a folder, or of the folder that a link leads to."""
    return os.path.basename(os.path.realpath(folder))
