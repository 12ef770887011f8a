"""Plans the steps that drop or rewrite a record, or says why there are none."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from inspector.model.digest import Digest
from inspector.model.entry import Entry
from inspector.model.errors import RepairError, StoreError
from inspector.model.step import Book, DropRecord, PutRecord, QuarantineFile, Step
from inspector.stores.manifest import editing, naming
from inspector.stores.manifest.editing import file_meant
from inspector.stores.manifest.lines import Lines, decoded
from inspector.stores.manifest.record import ManifestRecord
from inspector.stores.manifest.sample import BLOCK, open_file, sample_file
from inspector.stores.manifest.seen_paths import SeenPaths
from inspector.system.files import stamp_at


class Repairs:
    """Plans for one manifest as it is now. It reads the file once, for any number of entries."""

    def __init__(self, kind: str, path: str, base: str) -> None:
        self.path, self.stamp = path, stamp_at(path)
        try:
            with open_file(path) as file:
                self._sample = sample = sample_file(file)[0]
        except StoreError as error:
            raise RepairError(error.message, hint=error.hint) from None
        self._authority = naming.authority_of(path, sample)
        self._is_sidecar = bool(naming.sidecar_target(path, sample, base))
        self._hashes: defaultdict[str, set[str]] = defaultdict(set)
        """The hashes of each name that is listed more than once."""
        self._torn = False
        self._ended = True
        if not self._authority:
            self._find_repeats()
        layout = {
            editing.LOOSE: sample.scanner.loose,
            editing.ENDS_ITS_LAST_LINE: self._ended,
            editing.NUL_SEPARATED: sample.separator == "\0",
        }
        words = " ".join(word for word, holds in layout.items() if holds)
        self._book = Book(kind, path, str(sample.spelling), words)

    def to_evict(self, entry: Entry) -> list[Step]:
        record = self._record_of(entry)
        rivals = self._rivals(record)
        # Where two lines disagree about a file, the other may be right, and keeps the file.
        files: list[Step] = [QuarantineFile(entry.path)] if entry.path and not rivals else []
        if self._is_sidecar and not rivals:
            return [QuarantineFile(self.path), *files]
        return [DropRecord(self._book, editing.locator_of(entry.key, rivals), entry.raw), *files]

    def to_record(self, entry: Entry, digest: Digest, size: int) -> list[Step]:
        record = self._record_of(entry)
        if record.several:
            raise RepairError(
                f"The record of {entry.key} holds several hashes, and would contradict itself "
                "if one were rewritten.",
                hint="Evict it with --evict-only, and let its own tool record it again.",
            )
        if len(digest.hex) != len(record.hex) or record.algorithm not in ("", digest.algorithm):
            raise RepairError(f"The record of {entry.key} cannot hold a {digest.algorithm} hash.")
        locator = editing.locator_of(entry.key, self._rivals(record))
        return [PutRecord(self._book, locator, entry.raw, record.rewritten(digest.hex, size))]

    def _record_of(self, entry: Entry) -> ManifestRecord:
        name = os.path.basename(self.path)
        if self._authority:
            raise RepairError(
                f"The records of {name} are never changed, because {self._authority}.",
                hint="Fetch the file again with --origin, or get a new manifest from its source.",
            )
        record = editing.read_raw(entry.raw, self._sample.scanner.columns, self._sample.separator)
        if self._torn or record is None:
            raise RepairError(
                f"{name} is itself damaged, so it is never edited or removed.",
                hint="Download or write it again, then check again.",
            )
        return record

    def _rivals(self, record: ManifestRecord) -> set[str]:
        """The other hashes of the same length that the manifest gives for the same file."""
        others = self._hashes.get(file_meant(record), ())
        return {each for each in others if len(each) == len(record.hex) and each != record.hex}

    def _find_repeats(self) -> None:
        """It takes two passes, so that only the repeated names are held in memory."""
        seen = SeenPaths()
        repeated = {name for name in map(file_meant, self._scan()) if not seen.add(name, "")}
        if repeated:
            for record in self._scan():
                if (name := file_meant(record)) in repeated:
                    self._hashes[name].add(record.hex)

    def _scan(self) -> Iterator[ManifestRecord]:
        scanner = self._sample.new_scanner()
        with open_file(self.path) as file:
            texts = decoded(iter(lambda: file.read(BLOCK), b""), self._sample.encoding)
            lines = Lines(texts, self._sample.separator)
            for line in chain.from_iterable(lines):
                yield from scanner.feed(line)
        yield from scanner.finish(lines.tail)
        self._torn = bool(scanner.flaw or self._sample.refusal)
        self._ended = not lines.tail
