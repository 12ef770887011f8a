"""The `bagit` store: a bag (RFC 8493), checked by its payload and tag manifests."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from inspector.model.digest import SIZES, Digest, algorithm_named
from inspector.model.encoding import sniff_encoding
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, RepairError, StoreError
from inspector.model.step import Step
from inspector.model.text import byte_size, count
from inspector.model.verdict import Cause
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.listed_files import is_inside, path_under
from inspector.stores.common.records import read_small, unreadable
from inspector.stores.common.walk import list_folder, require_folder, walk
from inspector.stores.manifest import manifest_entries
from inspector.stores.manifest.lines import codec_declared_as
from inspector.stores.manifest.locator import without_bag_escapes
from inspector.stores.manifest.opening import NoRecordsError
from inspector.stores.manifest.seen_paths import SeenPaths

_DECLARATION, _INFO, _FETCH = "bagit.txt", "bag-info.txt", "fetch.txt"
_VERSIONS = r"0\.9[3-7]|1\.0"
_TRAITS = Trait.GIVEN | Trait.ONLY_COPY | Trait.VERBATIM
_LARGEST_TAG_FILE = 1 << 30
_SHOWN = ("Source-Organization", "External-Identifier", "Bagging-Date", "Bag-Software-Agent")


@dataclass
class _Tally:
    """What one pass has learned from the manifests so far."""

    listed: SeenPaths = field(default_factory=SeenPaths)
    read_ahead: dict[str, list[Entry | Flaw]] = field(default_factory=dict)
    other_hashes: dict[str, tuple[Digest, ...]] = field(default_factory=dict)
    """What the manifests that were read ahead say of each path."""
    payload_files: int = 0
    lines: dict[str, int] = field(default_factory=dict)
    """How many files a payload manifest lists, for each that was read to its end."""


class BagStore(Store):
    kind = "bagit"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if not (self.recognises(path) or self._manifests("manifest")):
            raise NotThisKindError(
                f"{path} is not a bag.", hint=f"Give the folder that holds {_DECLARATION}."
            )
        self._codec = "utf-8"
        declared = self._tags(_DECLARATION)
        self._version = declared.get("bagit-version", "")
        encoding = declared.get("tag-file-character-encoding", "UTF-8")
        self._refusal = ""
        if self._version and not re.fullmatch(_VERSIONS, self._version):
            self._refusal = f"This cache-inspector does not know BagIt {self._version}."
        elif not (codec := codec_declared_as(encoding)):
            self._refusal = f"The bag declares the encoding {encoding}, which is not known."
        else:
            self._codec = codec
        fetches = os.path.lexists(f"{path}/{_FETCH}")
        note = f"With --online, repair downloads what {_FETCH} lists and the bag lacks."
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format=f"BagIt {self._version or 'of no stated version'}, {encoding}",
            notes=(note,) if fetches else (),
            check_only=self._refusal,
            subject="bag",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return os.path.isfile(f"{path}/{_DECLARATION}")

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        if self._refusal:
            yield Entry(_DECLARATION, _DECLARATION, flaw=Flaw(self._refusal))
            return
        manifests, tag_manifests = self._manifests("manifest"), self._manifests("tagmanifest")
        tally, fetched = self._read_ahead((manifests + tag_manifests)[1:]), self._fetch_list()
        for manifest in manifests:
            for entry in self._listed_in(manifest, tally, payload=True):
                if known := fetched.get(_composed(entry.path or "")):
                    url, size = known
                    source = url if self.options.origin is None else None
                    entry = replace(entry, source=source, size=size)
                yield entry
        for manifest in tag_manifests:
            yield from self._listed_in(manifest, tally, payload=False)
        if not self._version and f"{self.path}/{_DECLARATION}" not in tally.listed:
            yield _broken(_DECLARATION, "The bag's declaration is absent, or names no version.")
        if not manifests:
            yield _broken("manifest", "The bag has no payload manifest.")
        yield from self._completeness(tally)

    def part_touched_by(self, path: str) -> str | None:
        # A file that comes or goes changes what is unlisted, and the sums for Payload-Oxum.
        own = is_inside(path, f"{self.path}/data") or self.path in (path, os.path.dirname(path))
        return WHOLE_STORE if own else None

    def describe(self, entry: Entry) -> Mapping[str, str]:
        tags = self._tags(_INFO)
        facts = {"Listed in": entry.locator} | {name: tags.get(name.lower()) for name in _SHOWN}
        return {label: value for label, value in facts.items() if value}

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if entry.path and not os.path.lexists(entry.path):
            raise RepairError(
                "It is not there, and a bag's manifests are never changed.",
                hint="Name a good copy of the bag with --origin.",
            )
        return super().steps_to_evict(entry)

    def _manifests(self, start: str) -> list[str]:
        """The names of the payload or tag manifests, the strongest algorithm first."""
        names = list_folder(self.path).files
        found = filter(None, (re.fullmatch(rf"{start}-([\w-]+)\.txt", name) for name in names))
        strength = {each[0]: SIZES.get(_algorithm_of(each[0]), 0) for each in found}
        return sorted(strength, key=strength.__getitem__, reverse=True)

    def _read_ahead(self, manifests: list[str]) -> _Tally:
        """Every hash must hold, so an entry of the first manifest needs those of the others."""
        tally = _Tally()
        for manifest in filter(_algorithm_of, manifests):
            rows = tally.read_ahead[manifest] = list(self._read(manifest))
            for row in rows:
                if isinstance(row, Entry) and row.path and row.recorded:
                    known = tally.other_hashes.get(row.path, ())
                    tally.other_hashes[row.path] = (*known, row.recorded)
        return tally

    def _read(self, manifest: str) -> Iterator[Entry | Flaw]:
        """Its entries, and last a flaw if the manifest itself cannot be read."""
        path, algorithm = f"{self.path}/{manifest}", _algorithm_of(manifest)
        try:
            yield from manifest_entries(path, self.path, _TRAITS, self._codec, algorithm=algorithm)
        except NoRecordsError as error:
            # A bag may have no payload. If it has one, its files are found unlisted.
            cause, of_payload = error.refusal.cause, manifest.startswith("manifest-")
            if cause is not Cause.EMPTY or (of_payload and self._has_payload()):
                yield Flaw(f"The manifest {error.refusal.reason}", cause or Cause.ALTERED)
        except StoreError as error:
            yield Flaw(error.message)

    def _listed_in(self, manifest: str, tally: _Tally, *, payload: bool) -> Iterator[Entry]:
        """The manifest's entries, but for the files that a stronger manifest has listed."""
        rows = tally.read_ahead.pop(manifest, None) or self._read(manifest)
        if not _algorithm_of(manifest) and tally.lines:
            # A trial could only guess, and a wrong guess would condemn files that are in order.
            rows = [Flaw("Its hashes are of an algorithm that cache-inspector cannot compute.")]
        whole, lines = True, 0
        for row in rows:
            lines += 1
            if isinstance(row, Flaw):
                whole = False
                yield Entry(f"index:{manifest}", manifest, flaw=row)
            elif row.flaw or not row.path:
                whole = False
                yield replace(row, id=f"{manifest}:{row.id}", locator=manifest)
            elif not is_inside(row.path, self.path):
                reason = "The manifest names a file outside the bag, which is not read."
                yield replace(_broken(row.key, reason), id=f"{manifest}:{row.id}")
            elif tally.listed.add(row.path, manifest):
                if payload:
                    tally.payload_files += 1
                listed = tally.other_hashes.get(row.path, ())
                others = tuple(digest for digest in listed if digest != row.recorded)
                yield replace(row, locator=manifest, other_hashes=others)
            elif tally.listed.holds(row.path, manifest):  # it is listed again, with another hash
                yield replace(row, locator=manifest)
        if payload and whole:
            tally.lines[manifest] = lines

    def _has_payload(self) -> bool:
        return any(listing.files for listing in walk(self.path, "data"))

    def _completeness(self, tally: _Tally) -> Iterator[Entry]:
        # Before 1.0, it was enough that one of the manifests listed a file.
        for manifest, lines in tally.lines.items():
            if self._version == "1.0" and (lacking := tally.payload_files - lines) > 0:
                reason = f"{manifest} lacks {count(lacking, 'file')} that another manifest lists."
                yield _broken(f"{manifest} (incomplete)", reason)
        if tally.lines:
            unlisted = Flaw("No manifest lists this payload file.", Cause.ALTERED)
        else:
            unlisted = Flaw("No manifest that can be read lists this payload file.")
        present = strays = size = 0
        for listing in walk(self.path, "data"):
            if listing.error:
                yield unreadable(f"{listing.folder}/", listing.error, WHOLE_STORE)
            for key in map(listing.relative, listing.files):
                if (path := f"{self.path}/{key}") in tally.listed:
                    with suppress(OSError):
                        size += os.stat(path).st_size
                        present += 1
                elif not os.path.isdir(path):
                    strays += 1
                    yield Entry(f"unlisted:{key}", key, None, path, _TRAITS, flaw=unlisted)
        stated = self._tags(_INFO).get("payload-oxum", "")
        if not tally.lines or not (oxum := re.fullmatch(r"(\d{1,30})\.(\d{1,30})", stated)):
            return
        stated_size, stated_files = map(int, oxum.groups())
        # What missing and unlisted files explain has been said already.
        if not tally.payload_files <= stated_files <= tally.payload_files + strays:
            reason = f"The bag should have {count(stated_files, 'file')}, and its manifests list"
            yield _broken("Payload-Oxum", f"{reason} {tally.payload_files:,}.")
        elif present == tally.payload_files == stated_files and size != stated_size:
            gap = f"{byte_size(abs(size - stated_size))} {'more' if size > stated_size else 'less'}"
            reason = f"The payload holds {gap} than {_INFO} says: see the files that have a fault."
            yield Entry("Payload-Oxum", "Payload-Oxum", flaw=Flaw(reason))

    def _fetch_list(self) -> dict[str, tuple[str, int | None]]:
        """The URL and the size of each file that may be fetched, by its path."""
        found = {}
        for line in self._lines(_FETCH):
            if row := re.fullmatch(r"(\S+)[ \t]+(\d{1,18}|-)[ \t]+(.+)", line):
                url, size, name = row.groups()
                for spelling in (name, without_bag_escapes(name)):
                    path = path_under(self.path, spelling.lstrip("/")) or "/"
                    found[_composed(path)] = url, None if size == "-" else int(size)
        return found

    def _tags(self, name: str) -> dict[str, str]:
        pairs = (line.partition(":") for line in self._lines(name) if not line[:1].isspace())
        return {label.strip().lower(): value.strip() for label, _, value in pairs}

    def _lines(self, name: str) -> list[str]:
        try:
            content = read_small(f"{self.path}/{name}", _LARGEST_TAG_FILE)
        except OSError:
            return []  # if a tag manifest lists it, its own entry says why
        text = sniff_encoding(content, self._codec).decode(content, "replace")
        return re.split(r"\r\n?|\n", text)


def _algorithm_of(manifest: str) -> str:
    return algorithm_named(manifest.partition("-")[2].removesuffix(".txt")) or ""


def _broken(key: str, reason: str) -> Entry:
    return Entry(f"bag:{key}", key, flaw=Flaw(reason, Cause.ALTERED))


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)
