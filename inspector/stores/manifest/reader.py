"""Turns one manifest file into entries, as a stream."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import chain, compress, repeat

from inspector.model.digest import SIZES, UNKNOWN, Digest
from inspector.model.encoding import TextEncoding, sniff_encoding
from inspector.model.entry import Entry, Flaw, Trait
from inspector.model.errors import NotThisKindError, StoreError
from inspector.model.verdict import Cause
from inspector.origins.key_paths import scheme_of
from inspector.stores.manifest import fast_path, naming
from inspector.stores.manifest.lines import Lines, decoded
from inspector.stores.manifest.locator import Locator, fit_to_disk
from inspector.stores.manifest.record import ManifestRecord, Spelling
from inspector.stores.manifest.sample import BLOCK, Sample, opened, sample_file
from inspector.stores.manifest.scanner import Scanner
from inspector.stores.manifest.seen_paths import SeenPaths
from inspector.system.files import open_regular

_RUN, _SHORTEST_RUN = 1024, 4
_UNSET_FIELDS = Entry.__struct_fields__.index("name") - Entry.__struct_fields__.index("size")
_NAME_LAST = (Spelling.GNU, Spelling.SHORT, Spelling.SIZED, Spelling.HASHDEEP, Spelling.POWERSHELL)


class NoRecordsError(StoreError):
    """The file is no manifest, or one that is broken from its start."""

    def __init__(self, path: str, refusal: Flaw) -> None:
        self.refusal = refusal
        super().__init__(
            f"{path} {refusal.reason} Nothing was checked.",
            hint="Download or write it again."
            if refusal.cause
            else "Give a file such as sha256sum writes, or a folder of sidecar files.",
        )


class NotAManifestError(NoRecordsError, NotThisKindError):
    """Nothing suggests that it ever was a manifest."""


def require_records(path: str, sample: Sample) -> None:
    refusal = sample.refusal
    if not refusal and sample.whole and len(sample.records) == 1:
        record, named = sample.records[0], naming.algorithm_in(os.path.basename(path))
        # Cut at 32 or 40 digits, a hash would pass for one of another algorithm.
        cut = sample.text.lower().endswith(record.hex) and not record.algorithm
        if cut and len(record.hex) < 2 * SIZES.get(named, 0):
            refusal = Flaw("is cut off inside its first hash.", Cause.TRUNCATED)
    if refusal:
        raise (NoRecordsError if refusal.cause else NotAManifestError)(path, refusal)


def manifest_entries(
    path: str,
    base: str,
    traits: int = 0,
    encoding: str | None = None,
    *,
    algorithm: str = UNKNOWN,
    part: str = "",
) -> Iterator[Entry]:
    """The entries of the manifest or sidecar at `path`, whose names start from `base`.

    `encoding` names a codec, for formats that declare one. With `part`, ids begin with it.
    Raises `StoreError` if the file cannot be read or holds no record.
    """
    reading = Reading(path, base, traits, encoding, algorithm, part=part)
    reading.id_prefix = f"{part}:" if part else ""
    return reading.entries()


@dataclass
class Reading:
    """One pass over one manifest."""

    path: str
    base: str
    traits: int = 0
    encoding: str | None = None
    algorithm: str = UNKNOWN
    zone: tzinfo | None = None
    has_files: bool = True
    """False in a checksum cache."""
    locator: Locator | None = None
    """By default, one that fits the first records."""
    prefer_base: bool = False
    """Whether absolute names, too, are first looked for under `base`."""
    part: str = ""
    id_prefix: str = ""
    key_root: str | None = None
    """In a store of many manifests, the folder from which keys start."""
    dated: bool = False
    """Whether entries carry the manifest's mtime. Those of a sidecar always do."""

    def __post_init__(self) -> None:
        self.listed = SeenPaths()
        self.folders: set[str] = set()
        self._named = naming.algorithm_in(os.path.basename(self.path))
        self._uncheckable: dict[str, Entry] = {}
        self._target = self._key_prefix = ""
        self._listed_at: float | None = None

    def entries(self) -> Iterator[Entry]:
        return chain.from_iterable(self._batches())

    def _batches(self) -> Iterator[Iterable[Entry]]:
        with opened(self.path) as file:
            declared = _declared(self.encoding, file.read(4), self.path) if self.encoding else None
            file.seek(0)
            sample, head = sample_file(file, declared)
            require_records(self.path, sample)
            locator = self._prepare(sample, os.fstat(file.fileno()).st_mtime)
            # A small file is not read again, so that it cannot change between two looks.
            rest = iter(lambda: file.read(BLOCK), b"") if len(head) == BLOCK else ()
            lines = Lines(decoded(chain([head], rest), sample.encoding), sample.separator)
            scanner = sample.new_scanner()
            yield from self._read(lines, scanner, locator)
        # A hash that cannot be computed matters only if no other line covers the file.
        yield (entry for path, entry in self._uncheckable.items() if path not in self.listed)
        if flaw := scanner.flaw:
            yield [self.flawed(flaw)]

    def flawed(self, flaw: Flaw) -> Entry:
        """The entry that stands for the manifest itself."""
        name = self.part or os.path.basename(self.path)
        return Entry(f"index:{name}", name, part=self.part, listed_at=self._listed_at, flaw=flaw)

    def _prepare(self, sample: Sample, mtime: float) -> Locator:
        locator = self.locator or locator_for(
            self.path, sample, sample.records, self.base, prefer_base=self.prefer_base
        )
        self._target = naming.sidecar_target(self.path, sample, self.base)
        if self._target:
            self.traits |= Trait.DOWNLOAD
            self.part = self.part or os.path.basename(self.path)
        if self._target or self.dated:
            self._listed_at = mtime
        if naming.authority_of(self.path, sample):
            self.traits |= Trait.GIVEN
        if self.key_root and self.base.startswith(root := self.key_root.rstrip("/") + "/"):
            self._key_prefix = self.base[len(root) :] + "/" if self.base != root else ""
        return locator

    def _read(self, lines: Lines, scanner: Scanner, locator: Locator) -> Iterator[Iterable[Entry]]:
        """Runs of lines are read at once where they allow it, and else halved until they do."""
        may_hurry = not (locator.foreign_root or locator.decomposed or self._target)
        number = 0
        for block in lines:
            runs = [block[start : start + _RUN] for start in range(0, len(block), _RUN)][::-1]
            while runs:
                run = runs.pop()
                model = scanner.last if may_hurry and scanner.at_rest else None
                if model and (entries := self._at_once(run, model, scanner, locator)):
                    number += len(run)
                    yield entries
                elif len(run) > _SHORTEST_RUN:
                    runs += run[len(run) // 2 :], run[: len(run) // 2]
                else:
                    for line in run:
                        number += 1
                        yield self._entries_of(scanner.feed(line, number), locator)
        records = scanner.finish(lines.tail, number + 1)
        if lines.tail and records and self._is_cut_in_its_name(records[-1], locator):
            scanner.reject(records.pop())
        yield self._entries_of(records, locator)

    def _at_once(
        self, run: list[str], model: ManifestRecord, scanner: Scanner, locator: Locator
    ) -> Iterable[Entry] | None:
        if not fast_path.can_be_a_model(model) or not (split := fast_path.split_like(model, run)):
            return None
        names, hashes = split
        located = fast_path.locate(names, self.base.rstrip("/") + "/", bag=locator.bag)
        if not located or self.path in located[0]:
            return None
        paths, at_origin = located
        keys = names
        if (prefix := self._key_prefix) and not any(name[0] == "/" for name in at_origin):
            keys = at_origin = [prefix + name for name in at_origin]
        elif prefix:
            return None
        self.folders.update([path.rpartition("/")[0] for path in paths])
        nothing = repeat(None)
        entries: Iterable[Entry] = map(
            Entry,
            [self.id_prefix + name for name in names] if self.id_prefix else names,
            keys,
            map(Digest, repeat(self._algorithm_of(model)), hashes),
            paths if self.has_files else nothing,
            repeat(self.traits),
            run,
            *[nothing] * _UNSET_FIELDS,
            _unless_equal(at_origin, keys),
            repeat(self.part),
            repeat(self._listed_at),
        )
        fresh = self.listed.add_all(paths, hashes)
        if all(fresh):
            return entries
        repeats = [line for line, is_new in zip(run, fresh, strict=True) if not is_new]
        records = [record for line in repeats for record in scanner.feed(line, 0)]
        return chain(compress(entries, fresh), self._entries_of(records, locator))

    def _entries_of(self, records: list[ManifestRecord], locator: Locator) -> Iterator[Entry]:
        for record in records:
            name = self._target or record.name or record.hex
            key, path = locator.find(name, exact=record.exact or bool(self._target))
            problem = record.problem
            if not problem and not self._target:
                key, path, problem = self._special_case(record, key, path, locator)
            digest = Digest(self._algorithm_of(record), record.hex)
            suffix = "" if problem else self._claim(path, digest)
            if suffix is None:
                continue
            short = locator.name_at_origin(path)
            if self._key_prefix and not short.startswith("/"):
                key = short = self._key_prefix + short
            source = key if "://" in key and scheme_of(key) else None
            is_held = self.has_files and not problem and (not source or os.path.lexists(path))
            entry = Entry(
                self.id_prefix + name + suffix,
                key,
                None if problem else digest,
                path if is_held else None,
                self.traits,
                record.raw,
                record.size,
                object_mtime=self._moment(record.mtime) if record.mtime else None,
                source=source,
                name=None if source or short == key else short,
                part=self.part,
                listed_at=self._listed_at,
                flaw=Flaw(problem) if problem else None,
                other_hashes=record.others,
            )
            if problem:
                self._uncheckable.setdefault(path, entry)
            else:
                self.folders.add(path.rpartition("/")[0])
                yield entry

    def _claim(self, path: str, digest: Digest) -> str | None:
        """What tells this record's id from others of its name; None if it only repeats one."""
        for suffix in ("", f"#{digest.algorithm or len(digest.hex) * 4}", f"#{digest.hex}"):
            if self.listed.add(path + suffix, digest.hex):
                return suffix
            if self.listed.holds(path + suffix, digest.hex):
                break
        return None

    def _algorithm_of(self, record: ManifestRecord) -> str:
        usual = "crc32" if record.spelling is Spelling.SFV else UNKNOWN
        for name in (record.algorithm, self.algorithm, record.heading, self._named, usual):
            if name and SIZES.get(name, 0) * 2 == len(record.hex):
                return name
        return UNKNOWN

    def _special_case(
        self, record: ManifestRecord, key: str, path: str, locator: Locator
    ) -> tuple[str, str, str]:
        """The key and the path, and why the record cannot be checked, if it cannot."""
        name = record.name
        if not name or (name in ("-", "stdin") and not os.path.lexists(path)):
            return key, path, "The line names no file: it is the hash of something piped in."
        if path == self.path:
            return key, path, "The manifest lists itself, and no file can hold its own hash."
        if record.unmarked_name and not os.path.lexists(path):
            inner_key, inner_path = locator.find(record.unmarked_name, exact=record.exact)
            if os.path.lexists(inner_path):
                changed = name[0] == "^" or _has_other_line_ends(inner_path)
                reason = "shasum hashed a converted form of this file (-U or -0), not its bytes."
                return inner_key, inner_path, reason if changed else ""
        return key, path, ""

    def _is_cut_in_its_name(self, record: ManifestRecord, locator: Locator) -> bool:
        """With no line end after it, an absent name that begins a present one was cut short."""
        if record.spelling not in _NAME_LAST or self._target or not record.name:
            return False
        path = locator.find(record.name, exact=record.exact)[1]
        if os.path.lexists(path):
            return os.path.isdir(path)
        folder, start = os.path.split(path)
        try:
            return any(
                name.startswith(start) and os.path.join(folder, name) not in self.listed
                for name in os.listdir(folder)
            )
        except (OSError, ValueError):
            return False

    def _moment(self, text: str) -> float | None:
        try:
            return datetime.fromisoformat(text).replace(tzinfo=self.zone).timestamp()
        except (ValueError, OverflowError):
            return None


def locator_for(
    path: str,
    sample: Sample,
    records: list[ManifestRecord],
    base: str,
    *,
    prefer_base: bool = False,
) -> Locator:
    bag = naming.is_bag_manifest(os.path.basename(path))
    locator = Locator(base, windows=sample.from_windows, bag=bag)
    names = [record.name for record in records if record.name and not record.problem]
    fit_to_disk(locator, names, prefer_base=prefer_base)
    return locator


def _unless_equal(names: list[str], keys: list[str]) -> Iterable[str | None]:
    if names == keys:
        return repeat(None)
    if not any(map(str.__eq__, names, keys)):
        return names
    return [None if name == key else name for name, key in zip(names, keys, strict=True)]


def _declared(name: str, head: bytes, path: str) -> TextEncoding:
    try:
        codec = codecs.lookup(name).name
        "".encode(codec)
    except LookupError:
        raise StoreError(
            f"{path} is declared to be in {name!r}, which is no known encoding.",
            hint="Correct the declaration.",
        ) from None
    found = sniff_encoding(head)
    if found.bom or codec == "utf-8-sig":
        return found
    if codec in ("utf-16", "utf-32"):
        return found if found.wide else TextEncoding(f"{codec}-be")
    return TextEncoding(codec)


def _has_other_line_ends(path: str) -> bool:
    try:
        with open(open_regular(path)[0], "rb") as file:
            head = file.read(BLOCK)
    except OSError:
        return False  # hashing it will say why
    return b"\r" in head and b"\0" not in head
