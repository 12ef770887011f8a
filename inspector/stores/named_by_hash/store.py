"""The one store behind every row of the table."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from glob import iglob
from importlib import import_module
from itertools import chain

from inspector.model.digest import SIZES, Digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, RepairError
from inspector.model.step import Step
from inspector.model.text import count
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.places import fill_in
from inspector.stores.common.records import unreadable
from inspector.stores.common.walk import Listing, list_folder, require_folder, walk
from inspector.stores.named_by_hash.layouts import LAYOUTS, unknown_version, version_in_name
from inspector.stores.named_by_hash.listings import Listings


def _finds(mark: str, folder: str) -> bool:
    return any(any(iglob(each, root_dir=folder)) for each in mark.split("|"))


class NamedByHashStore(Store):
    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        self._layout = layout = LAYOUTS[self.kind]
        if not self.recognises(path):
            raise NotThisKindError(
                f"{path} does not have the layout of a {self.kind} store.",
                hint="Give the store's own folder, or leave out --kind.",
            )
        self._is_blob = re.compile(layout.blob).fullmatch
        self._is_temporary = re.compile(layout.temporary).fullmatch
        self._reader, self._has_read = self._new_reader(), False
        version = self._reader.version()
        known = re.fullmatch(layout.versions, version, re.DOTALL)
        self._refusal = "" if known else unknown_version(layout, version)
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format=layout.title,
            notes=tuple(self._reader.notes),
            check_only=self._refusal,
            isolation=layout.isolation,
            subject=layout.subject,
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        layout = LAYOUTS[cls.kind]
        return (
            os.path.isdir(path)
            and bool(re.fullmatch(layout.folder_name, version_in_name(path), re.DOTALL))
            and all(_finds(mark, path) for mark in layout.marks)
        )

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        return fill_in(LAYOUTS[cls.kind].places)

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        if self._refusal:
            yield Entry("layout", os.path.basename(self.path), flaw=Flaw(self._refusal))
            return
        self._reader, self._has_read = self._new_reader(), False
        reader, parts = self._listings(), set()
        needed = {os.path.dirname(relative) for relative in reader.needed}
        for top in self._layout.folders:
            for listing in walk(self.path, top):
                parts.update(needed & {listing.folder})
                yield from self._entries_in(listing)
        for folder in sorted(needed - parts):
            yield from self._entries_in(Listing(folder, ""))
        yield from reader.flawed

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part == WHOLE_STORE or self._refusal:
            return self.entries()
        return self._entries_in(list_folder(self.path, part))

    def part_touched_by(self, path: str) -> str | None:
        relative = os.path.relpath(path, self.path)
        if re.fullmatch(self._layout.listings, relative):
            return WHOLE_STORE
        if self._is_blob(relative) or self._is_temporary(relative):
            return os.path.dirname(relative)
        tops = self._layout.folders
        inside = relative == "." or "" in tops or relative.partition("/")[0] in tops
        # A folder that comes or goes may do so with all that it holds.
        return WHOLE_STORE if inside and not os.path.isfile(path) else None

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if not entry.recorded:
            return {}
        facts = {}
        if named := self._listings().named(entry.recorded.hex):
            facts["Belongs to"] = named.owner
            facts["Also listed"] = f"{count(named.others, 'time')} more" if named.others else ""
        elif self._layout.reader:
            facts["Belongs to"] = "nothing that was found to name it"
        facts["Refetched by"] = self.command_to_refetch(entry)
        return {label: value for label, value in facts.items() if value}

    def command_to_refetch(self, entry: Entry) -> str:
        command = self._layout.refetch
        if entry.traits & Trait.TEMPORARY:
            return ""
        if "{owner}" not in command:
            return command
        owner = entry.locator
        return command.format(owner=shlex.quote(owner)) if owner[:1].isalnum() else ""

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if entry.path and not os.path.lexists(entry.path):
            command = self.command_to_refetch(entry)
            raise RepairError(
                "It is not there, so there is nothing to evict.",
                hint=f"Run: {command}" if command else "Name a copy of the store with --origin.",
            )
        if entry.flaw and Trait.ONLY_COPY & self._layout.traits:
            raise RepairError(
                "It is the only listing of its blobs, so it is never moved.",
                hint="Pull or copy the image or model again.",
            )
        return super().steps_to_evict(entry)

    def _new_reader(self) -> Listings:
        module, _, name = self._layout.reader.partition(":")
        reader = getattr(import_module(f"{__package__}.{module}"), name) if module else Listings
        made: Listings = reader(self.path, self.options)
        return made

    def _listings(self) -> Listings:
        if not self._has_read:
            self._reader.read()
            self._has_read = True
        return self._reader

    def _entries_in(self, listing: Listing) -> Iterator[Entry]:
        folder, reader = listing.folder, self._listings()
        if listing.error:
            yield unreadable(f"{folder}/", listing.error, folder)
            return
        prefix = f"{folder}/" if folder else ""
        needed = (each for each in reader.needed if os.path.dirname(each) == folder)
        for relative in dict.fromkeys(chain((prefix + name for name in listing.files), needed)):
            if found := self._is_blob(relative):
                yield self._blob(relative, folder, found.groupdict(""))
            elif self._is_temporary(relative):
                traits = Trait.TEMPORARY
                traits |= Trait.RESUMABLE if re.fullmatch(self._layout.resumable, relative) else 0
                yield Entry(
                    relative, relative, None, f"{self.path}/{relative}", traits, part=folder
                )

    def _blob(self, relative: str, folder: str, groups: dict[str, str]) -> Entry:
        layout, reader = self._layout, self._reader
        algorithm = groups.get("algorithm", layout.algorithm)
        length = 2 * SIZES.get(algorithm, 0)
        digits = (groups.get("fan", "") + groups["hex"]).lower().zfill(length)
        if len(digits) != length:
            flaw = Flaw(f"It is named by {algorithm}, which cache-inspector cannot compute.")
            return Entry(relative, relative, part=folder, flaw=flaw)
        named = reader.named(digits)
        key = named.key if named else layout.key.format_map(groups) or relative
        name, source = reader.at_origin(relative)
        return Entry(
            relative,
            key,
            Digest(algorithm, digits),
            f"{self.path}/{relative}",
            layout.traits | (0 if relative in reader.needed else Trait.FOUND_BY_FILE),
            size=named.size if named else None,
            source=source,
            name=None if name == key else name,
            part=folder,
            locator=named.owner if named else "",
        )
