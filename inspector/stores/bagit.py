"""A BagIt bag (RFC 8493), checked by its payload and tag manifests."""

from __future__ import annotations

import codecs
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
from inspector.stores.manifest.reader import NoRecordsError
from inspector.stores.manifest.seen_paths import SeenPaths

_DECLARATION, _INFO, _FETCH = "bagit.txt", "bag-info.txt", "fetch.txt"
_VERSIONS = r"0\.9[3-7]|1\.0"
_TRAITS = Trait.GIVEN | Trait.ONLY_COPY | Trait.VERBATIM
_LARGEST_TAG_FILE = 1 << 30
_SHOWN = ("Source-Organization", "External-Identifier", "Bagging-Date", "Bag-Software-Agent")


@dataclass
class _Tally:
    listed: SeenPaths = field(default_factory=SeenPaths)
    other_hashes: dict[str, tuple[Digest, ...]] = field(default_factory=dict)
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
        self._encoding = "utf-8"
        declared = self._tags(_DECLARATION)
        self._version = declared.get("bagit-version", "")
        encoding = declared.get("tag-file-character-encoding", "UTF-8")
        self._refusal = ""
        if self._version and not re.fullmatch(_VERSIONS, self._version):
            self._refusal = f"This cache-inspector does not know BagIt {self._version}."
        elif not _is_encoding(encoding):
            self._refusal = f"The bag declares the encoding {encoding}, which is not known."
        else:
            self._encoding = encoding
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
        tally, fetched = _Tally(other_hashes=self._other_hashes()), self._fetch_list()
        for manifest in self._manifests("manifest"):
            for entry in self._listed_in(manifest, tally, payload=True):
                if known := fetched.get(_composed(entry.path or "")):
                    source = known[0] if self.options.origin is None else None
                    entry = replace(entry, source=source, size=known[1])
                yield entry
        for manifest in self._manifests("tagmanifest"):
            yield from self._listed_in(manifest, tally, payload=False)
        if not self._version and f"{self.path}/{_DECLARATION}" not in tally.listed:
            yield _broken(_DECLARATION, "The bag's declaration is absent, or names no version.")
        if not self._manifests("manifest"):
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
        """The strongest algorithm first."""
        names = list_folder(self.path, "").files
        found = filter(None, (re.fullmatch(rf"{start}-([\w-]+)\.txt", name) for name in names))
        strength = {each[0]: SIZES.get(_algorithm_of(each[0]), 0) for each in found}
        return sorted(strength, key=strength.__getitem__, reverse=True)

    def _other_hashes(self) -> dict[str, tuple[Digest, ...]]:
        """What the manifests after the first say of each path, since every hash must hold."""
        found: dict[str, tuple[Digest, ...]] = {}
        manifests = self._manifests("manifest") + self._manifests("tagmanifest")
        for manifest in filter(_algorithm_of, manifests[1:]):
            with suppress(StoreError):  # listing the manifest reports that
                for entry in self._read(manifest):
                    if entry.path and entry.recorded:
                        found[entry.path] = (*found.get(entry.path, ()), entry.recorded)
        return found

    def _read(self, manifest: str) -> Iterator[Entry]:
        path, algorithm = f"{self.path}/{manifest}", _algorithm_of(manifest)
        return manifest_entries(path, self.path, _TRAITS, self._encoding, algorithm=algorithm)

    def _listed_in(self, manifest: str, tally: _Tally, *, payload: bool) -> Iterator[Entry]:
        """Leaves out the files that a stronger manifest has listed."""
        whole, lines = True, 0
        if not _algorithm_of(manifest) and tally.lines:
            # A trial could only guess, and a wrong guess would condemn files that are in order.
            reason = "Its hashes are of an algorithm that cache-inspector cannot compute."
            yield Entry(f"index:{manifest}", manifest, flaw=Flaw(reason))
            return
        try:
            for entry in self._read(manifest):
                lines += 1
                if entry.flaw or not entry.path:
                    whole = False
                    yield replace(entry, id=f"{manifest}:{entry.id}", locator=manifest)
                elif not is_inside(entry.path, self.path):
                    reason = "The manifest names a file outside the bag, which is not read."
                    yield replace(_broken(entry.key, reason), id=f"{manifest}:{entry.id}")
                elif tally.listed.add(entry.path, manifest):
                    tally.payload_files += payload
                    listed = tally.other_hashes.get(entry.path, ())
                    others = tuple(digest for digest in listed if digest != entry.recorded)
                    yield replace(entry, locator=manifest, other_hashes=others)
                elif tally.listed.holds(entry.path, manifest):  # again, with another hash
                    yield replace(entry, locator=manifest)
        except NoRecordsError as error:
            # A bag may have no payload. If it has one, its files are found unlisted.
            if error.refusal.cause is not Cause.EMPTY or (payload and self._has_payload()):
                whole = False
                cause = error.refusal.cause or Cause.ALTERED
                flaw = Flaw(f"The manifest {error.refusal.reason}", cause)
                yield Entry(f"index:{manifest}", manifest, flaw=flaw)
        except StoreError as error:
            whole = False
            yield Entry(f"index:{manifest}", manifest, flaw=Flaw(error.message))
        if payload and whole:
            tally.lines[manifest] = lines

    def _has_payload(self) -> bool:
        return any(listing.files for listing in walk(self.path, "data"))

    def _completeness(self, tally: _Tally) -> Iterator[Entry]:
        # Before 1.0, it was enough that one of the manifests listed a file.
        for manifest, lines in tally.lines.items() if self._version == "1.0" else ():
            if (lacking := tally.payload_files - lines) > 0:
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
            for key in (f"{listing.folder}/{name}" for name in listing.files):
                if (path := f"{self.path}/{key}") in tally.listed:
                    with suppress(OSError):
                        size, present = size + os.stat(path).st_size, present + 1
                elif not os.path.isdir(path):
                    strays += 1
                    yield Entry(f"unlisted:{key}", key, None, path, _TRAITS, flaw=unlisted)
        stated = self._tags(_INFO).get("payload-oxum", "")
        if not tally.lines or not (oxum := re.fullmatch(r"(\d{1,30})\.(\d{1,30})", stated)):
            return
        # What missing and unlisted files explain has been said already.
        if not tally.payload_files <= int(oxum[2]) <= tally.payload_files + strays:
            reason = f"The bag should have {count(int(oxum[2]), 'file')}, and its manifests list"
            yield _broken("Payload-Oxum", f"{reason} {tally.payload_files:,}.")
        elif present == tally.payload_files == int(oxum[2]) and size != int(oxum[1]):
            gap = (
                f"{byte_size(abs(size - int(oxum[1])))} {'more' if size > int(oxum[1]) else 'less'}"
            )
            reason = f"The payload holds {gap} than {_INFO} says: see the files that have a fault."
            yield Entry("Payload-Oxum", "Payload-Oxum", flaw=Flaw(reason))

    def _fetch_list(self) -> dict[str, tuple[str, int | None]]:
        """The URL and the size of each file that may be fetched, by its path."""
        found = {}
        for line in self._lines(_FETCH):
            if row := re.fullmatch(r"(\S+)[ \t]+(\d{1,18}|-)[ \t]+(.+)", line):
                name = re.sub(r"(?i)%(0A|0D|25)", lambda code: chr(int(code[1], 16)), row[3])
                for path in (path_under(self.path, each.lstrip("/")) for each in (row[3], name)):
                    found[_composed(path or "/")] = row[1], None if row[2] == "-" else int(row[2])
        return found

    def _tags(self, name: str) -> dict[str, str]:
        pairs = (line.partition(":") for line in self._lines(name) if not line[:1].isspace())
        return {label.strip().lower(): value.strip() for label, _, value in pairs}

    def _lines(self, name: str) -> list[str]:
        try:
            content = read_small(f"{self.path}/{name}", _LARGEST_TAG_FILE)
        except OSError:
            return []  # if a tag manifest lists it, its own entry says why
        seen = sniff_encoding(content)
        codec = seen.codec if seen.bom or seen.wide else self._encoding
        return re.split(r"\r\n?|\n", content.removeprefix(seen.bom).decode(codec, "replace"))


def _algorithm_of(manifest: str) -> str:
    return algorithm_named(manifest.partition("-")[2].removesuffix(".txt")) or ""


def _broken(key: str, reason: str) -> Entry:
    return Entry(f"bag:{key}", key, flaw=Flaw(reason, Cause.ALTERED))


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(codecs.lookup(name).name)
    except (LookupError, ValueError):
        return False
    return True
