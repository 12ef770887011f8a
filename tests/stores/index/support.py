import csv
import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

from inspector.model.step import SQLITE, DropRecord, Edit, EditOutcome, QuarantineFile
from inspector.stores.base import StoreOptions
from inspector.stores.index import IndexStore
from inspector.system.sqlite.rows import decode_row, quote_name

WHEN, ISO = 1772331240, "2026-03-01T02:14:00Z"
DATA = {"a.tar": b"a" * 300, "db/b c.sql": b"b" * 4000, "é.bin": b"c" * 50}


def sha(data):
    return hashlib.sha256(data).hexdigest()


def md5(data):
    return hashlib.md5(data).hexdigest()


def opened(path, **options):
    assert IndexStore.recognises(str(path))
    return IndexStore(str(path), StoreOptions(**options))


def by_key(store):
    return {entry.key: entry for entry in {each.id: each for each in store.entries()}.values()}


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_database(path, table, rows):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"create table {table}")
        for row in rows:
            db.execute(f"insert into {table.split()[0]} values ({','.join('?' * len(row))})", row)
    return path


def apply(steps):
    """Make the steps as a repair would, without its journal."""
    for step in steps:
        if isinstance(step, QuarantineFile):
            Path(step.path).unlink()
        elif step.book.format == SQLITE:
            _apply_to_row(step)
        else:
            path = Path(step.book.path)
            content, outcomes = IndexStore.edit_text(step.book, path.read_bytes(), [Edit.of(step)])
            assert outcomes == [EditOutcome.APPLIED]
            path.write_bytes(content)


def _apply_to_row(step):
    table, found = quote_name(step.book.layout), decode_row(step.locator) | decode_row(step.old)
    where = " and ".join(f"{quote_name(name)} is ?" for name in found)
    new = {} if isinstance(step, DropRecord) else decode_row(step.new)
    changes = ", ".join(f"{quote_name(name)} = ?" for name in new)
    action = f"update {table} set {changes}" if new else f"delete from {table}"
    with closing(sqlite3.connect(step.book.path)) as db, db:
        assert db.execute(f"{action} where {where}", [*new.values(), *found.values()]).rowcount == 1
