"""Finds and opens a recovery store. SQLite is imported only once one is found."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from inspector.model.entry import Entry, Family
from inspector.model.errors import NotThisKindError
from inspector.model.step import SQLITE, Book, DropRecord, Step
from inspector.stores.base import Store, StoreInfo, StoreOptions
from inspector.system.files import head_of
from inspector.system.sqlite import MAGIC
from inspector.system.sqlite.rows import decode_row

FILE_NAME = "ccr.db"
ISOLATION = 'export CAVEMAN_CCR_DB="$(mktemp -d)/ccr.db"'

_HEAD = 1 << 17
_SCHEMA_WORDS = ((b"recoveries", b"handle", b"original"), (b"typed_objects", b"content_hash"))
_SHOWN_ELSEWHERE = ("handle", "object_id", "content_hash", "created_at", "session_id")


class CavemanStore(Store):
    kind = "caveman"

    def __init__(self, path: str, options: StoreOptions) -> None:
        from inspector.stores.caveman.entries import describe_layout

        database = _database_at(path)
        if not os.path.isfile(database):
            raise NotThisKindError(
                f"{path} holds no {FILE_NAME}.", hint="Give the path of the recovery database."
            )
        super().__init__(database, options)
        other = os.path.join(os.path.dirname(database), "mem", FILE_NAME)
        note = f"A second store, {other}, is not part of this check."
        self.info = StoreInfo(
            Family.CONTENT,
            (),
            database,
            describe_layout(database),
            notes=(note,) if os.path.isfile(other) else (),
            isolation=ISOLATION,
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        database = _database_at(path)
        if os.path.basename(database) == FILE_NAME:
            return os.path.isfile(database)  # Its header may be destroyed.
        if head_of(database, len(MAGIC)) != MAGIC:
            return False
        # Until the first checkpoint, the schema is only in the WAL.
        heads = head_of(database, _HEAD) + head_of(os.path.realpath(database) + "-wal", _HEAD)
        return any(all(word in heads for word in words) for words in _SCHEMA_WORDS)

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        homes = filter(None, [os.environ.get("CAVEMAN_HOME"), os.path.expanduser("~/.caveman")])
        places = [os.path.join(home, inner, FILE_NAME) for home in homes for inner in ("", "mem")]
        chosen = filter(None, [os.environ.get("CAVEMAN_CCR_DB"), *places])
        return list(dict.fromkeys(map(os.path.abspath, chosen)))

    def entries(self) -> Iterator[Entry]:
        from inspector.stores.caveman.entries import read_entries
        from inspector.stores.caveman.originals import matched

        entries, origin = read_entries(self.path), self.options.origin
        return entries if origin is None else matched(entries, self.path, origin)

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if not entry.cell:
            return {}
        facts = {
            # The label "source" is kept for a place that the bytes can be fetched from.
            "taken from" if name == "source" else name.replace("_", " "): str(value)
            for name, value in decode_row(entry.raw).items()
            if name not in _SHOWN_ELSEWHERE and value not in (None, "")
        }
        return {"table": entry.cell.table, **facts}

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if not (cell := entry.cell):
            return []
        return [DropRecord(Book(self.kind, self.path, SQLITE, cell.table), cell.locator, entry.raw)]


def _database_at(path: str) -> str:
    if os.path.isdir(path):
        return os.path.join(path, FILE_NAME)
    is_companion = path.endswith((f"{FILE_NAME}-wal", f"{FILE_NAME}-shm"))
    return path.rpartition("-")[0] if is_companion else path
