"""Checks a verified cache of `inspector.cache`, whichever language wrote it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import starmap
from typing import TYPE_CHECKING

from inspector.model.digest import Digest, parse_digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError
from inspector.model.step import SQLITE, Book, DropRecord, QuarantineFile, Step
from inspector.model.text import byte_size
from inspector.model.verdict import Cause
from inspector.model.window import Span
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions, Usage
from inspector.system.sqlite.rows import decode_row, encode_row

if TYPE_CHECKING:
    from inspector.cache.records import Record

# Every check tries this kind, so `inspector.cache` is imported only once it is recognised.
_INDEX = "verified-cache.db"
_TRANSFERS = "transfers"
_UNSEALED = Flaw("Its record was changed after it was written: its seal is broken.", Cause.ALTERED)
_PROOFS = {
    "expected-hash": "it had the hash that its writer expected",
    "origin-hash": "it had the hash that the origin stated",
    "size": "it had the full size that was stated beforehand",
    "framing": "the origin marked its end",
    "none": "nothing: its writer gave neither a hash nor a size",
}


class VerifiedStore(Store):
    kind = "verified"

    def __init__(self, path: str, options: StoreOptions) -> None:
        from inspector.cache import reading, schema

        if not self.recognises(path):
            raise NotThisKindError(
                f"{path} is not a verified cache: it has no {_INDEX}.",
                hint="Give the folder that was given to fetch or to VerifiedCache.",
            )
        super().__init__(_root_of(path), options)
        self._index = os.path.join(self.path, _INDEX)
        self._holds_bytes = not reading.holds_only_checksums(self.path)
        self.info = StoreInfo(
            Family.CONTENT if self._holds_bytes else Family.CHECKSUM,
            (self.path,),
            self._index,
            f"format {schema.FORMAT}, {'bytes' if self._holds_bytes else 'checksums only'}",
            isolation="VerifiedCache.isolated(), or a PATH of its own for each fetch",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return os.path.isfile(os.path.join(_root_of(path), _INDEX))

    def entries(self) -> Iterator[Entry]:
        from inspector.cache import reading

        yield from starmap(self._entry, reading.records(self.path))
        yield from self._temporary_files()

    def part_touched_by(self, path: str) -> str | None:
        from inspector.cache import layout

        if os.path.dirname(path) == os.path.join(self.path, layout.TEMPORARY):
            return _TRANSFERS
        return WHOLE_STORE if path in (self.path, self._index, f"{self._index}-wal") else None

    def entries_of(self, part: str) -> Iterator[Entry]:
        return self._temporary_files() if part == _TRANSFERS else super().entries_of(part)

    def interruptions(self) -> Iterable[Span]:
        from inspector.cache import reading

        for each in reading.interrupted(self.path):
            how = "was cut off" if each.outcome == "cut" else "was killed"
            far = f" after {byte_size(each.received)}" if each.received else ""
            end = max(each.started_at, each.ended_at or 0)
            yield Span(each.started_at, end, f"the transfer of {each.object_id} {how}{far}")

    def usage(self) -> Usage:
        from inspector.cache import read_stats

        stats = read_stats(self.path)
        return Usage(stats.hits, stats.misses, stats.bytes_saved, stats.seconds_saved)

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if entry.traits & Trait.TEMPORARY:
            return {}
        row = decode_row(entry.raw)
        facts = {
            "Kept under": row["pin"],
            "Shown whole by": _PROOFS.get(str(row["proof"]), row["proof"]),
            "Downloaded from": row["source"],
            "Expected hash": row["expected_hash"],
            "BLAKE3": row["blake3"],
            "Expected size": _bytes(row["expected_size"]),
            "Received size": _bytes(row["size"]),
            "Origin's ETag": row["etag"],
            "Given version": row["version"],
            "Last-Modified": _moment(row["modified_at"]),
            "Transfer started": _moment(row["started_at"]),
            "Transfer finished": _moment(row["finished_at"]),
            "Host": row["host"],
            "Process": row["pid"],
            "Writer version": row["writer"],
        }
        return {label: str(value) for label, value in facts.items() if value is not None}

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        files = [QuarantineFile(entry.path)] if entry.path and not entry.flaw else []
        if entry.traits & Trait.TEMPORARY:
            return files
        book = Book(self.kind, self._index, SQLITE, "entries")
        return [DropRecord(book, entry.locator, entry.raw), *files]

    def _entry(self, record: Record, superseded: bool) -> Entry:
        from inspector.cache import layout, names

        id_, key = f"{record.object_id} {record.pin}", str(record.object_id)
        raw = encode_row(record._asdict())
        locator = encode_row({"object_id": record.object_id, "pin": record.pin})
        if not record.is_intact:
            # Its hash may now name another entry's file, so it is given none.
            return Entry(id_, key, path=self._index, raw=raw, locator=locator, flaw=_UNSEALED)
        own = Digest("blake3", record.blake3)
        given = parse_digest(record.expected_hash) if record.expected_hash else None
        recorded = own if self._holds_bytes else given or own
        traits = Trait.ADDRESSED | Trait.DOWNLOAD | Trait.SELF_HEALING
        if given and self._holds_bytes:
            traits |= Trait.GIVEN  # The record was taken from bytes that had the given hash.
        if not given:
            traits |= Trait.AS_RECEIVED
        if record.expected_size is not None:
            traits |= Trait.SIZE_GIVEN
        # The origin cannot be asked without the URL's query, or for an object that has no pin.
        address = _text(record.source) or key
        lost_query = "://" in address and ("?" in address or "#" in address)
        if superseded or lost_query or str(record.pin).startswith(names.UNPINNED):
            traits |= Trait.MUTABLE
        return Entry(
            id_,
            key,
            recorded,
            layout.object_path(self.path, record.blake3) if self._holds_bytes else None,
            traits,
            raw,
            size=record.size,
            written_at=_number(record.finished_at),
            source=_text(record.source),
            writer=f"{record.writer} on {record.host}, pid {record.pid}",
            object_mtime=_number(record.modified_at),
            etag=_text(record.etag),
            version=_text(record.version),
            name=key.partition("#")[0] if "://" in key else None,
            locator=locator,
            expected=None if record.proof == "none" else given or own,
        )

    def _temporary_files(self) -> Iterator[Entry]:
        from inspector.cache import layout, reading

        numbers = layout.parts(self.path) if self._holds_bytes else []
        running = reading.running(self.path) if numbers else set()
        for number in numbers:
            path = layout.part_path(self.path, number)
            name = os.path.relpath(path, self.path)
            locked = Trait.LOCKED if number in running else 0
            traits = Trait.TEMPORARY | Trait.FOUND_BY_FILE | locked
            yield Entry(name, name, path=path, traits=traits, part=_TRANSFERS)


def _root_of(path: str) -> str:
    named_index = os.path.basename(path) == _INDEX and not os.path.isdir(path)
    return os.path.dirname(path) if named_index else path


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e11 else None


def _bytes(value: object) -> str | None:
    return f"{value:,} bytes" if isinstance(value, int) else None


def _moment(value: object) -> str | None:
    if (seconds := _number(value)) is None:
        return None
    text = datetime.fromtimestamp(seconds, UTC).isoformat(" ", "milliseconds")
    return text.replace("+00:00", " UTC")
