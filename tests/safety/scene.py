"""A small damaged store in each form of index, read back without the product's help."""

import csv
import io
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.scenes import LATER, flipped, payload, put, sha256

TEXT_FORMS = ("json", "jsonl", "csv", "manifest")
SOUND = ("sound-1.bin", "sound-2.bin", "sound-3.bin")
ROTTEN, HALF, LOST = "rotten.bin", "deep/half.bin", "gone/lost.bin"
FAULTY = (ROTTEN, HALF, LOST)
EVICT = ("--evict-only", "--only-copies")
_NAMES = {"manifest": "SHA256SUMS", "sqlite": "index.db", "blobs": "index.db"}


def right(key):
    return payload(key)


def as_text(form, records):
    if form == "json":
        return json.dumps(records, indent=1) + "\n"
    line = {
        "jsonl": '{{"path": "{0}", "sha256": "{1}"}}\n',
        "csv": "{0},{1}\n",
        "manifest": "{1}  {0}\n",
    }[form]
    return "path,sha256\n" * (form == "csv") + "".join(line.format(*r) for r in records.items())


def from_text(form, text):
    if form == "json":
        return json.loads(text)
    if form == "manifest":
        return {line[66:]: line[:64] for line in text.splitlines()}
    rows = (
        csv.DictReader(io.StringIO(text)) if form == "csv" else map(json.loads, text.splitlines())
    )
    return {row["path"]: row["sha256"] for row in rows}


class Scene:
    """`form` is one of `TEXT_FORMS`, "sqlite" (beside its files) or "blobs" (a WAL holds them)."""

    def __init__(self, folder, form="manifest", *, damaged=True, origin=None):
        self.folder, self.form = Path(folder), form
        self.store, self.origin = self.folder / "store", origin or self.folder / "origin"
        self.index = self.store / _NAMES.get(form, f"index.{form}")
        self.args = (self.index, "--origin", self.origin)
        self.keys = (*SOUND, *FAULTY)
        self.is_text = form in TEXT_FORMS
        self.store.mkdir(parents=True)
        held = {key: put(self.origin / key, right(key)) for key in self.keys}
        if damaged:
            held[HALF] = right(HALF)[:8192]
        records = {key: sha256(data) for key, data in held.items()}
        if damaged:
            held[ROTTEN] = flipped(right(ROTTEN))
            if form != "blobs":
                del held[LOST]
        self._fill(records, held)

    def _fill(self, records, held):
        if self.form == "blobs":
            self.sql("PRAGMA journal_mode = WAL")
            self.sql("CREATE TABLE cache (path TEXT PRIMARY KEY, sha256 TEXT, body BLOB)")
            self.sql(
                "INSERT INTO cache VALUES (?, ?, ?)", *((*r, held[r[0]]) for r in records.items())
            )
        else:
            for key, data in held.items():
                put(self.store / key, data)
            if self.is_text:
                self.save(records)
            else:
                self.sql("CREATE TABLE cache (path TEXT PRIMARY KEY, sha256 TEXT)")
                self.sql("INSERT INTO cache VALUES (?, ?)", *records.items())
        os.utime(self.index, (LATER, LATER))

    def sql(self, statement, *rows):
        with closing(sqlite3.connect(self.index, timeout=20)) as db:
            db.execute("PRAGMA synchronous = OFF")
            with db:
                for row in rows or [()]:
                    db.execute(statement, row)

    def save(self, records):
        self.index.write_text(as_text(self.form, records))

    def owner_stores(self, key, data):
        """Write an entry as its owner would."""
        if self.form == "blobs":
            self.sql("REPLACE INTO cache VALUES (?, ?, ?)", (key, sha256(data), data))
            return
        (self.store / key).parent.mkdir(parents=True, exist_ok=True)
        (self.store / key).write_bytes(data)
        if self.is_text:
            self.save(self.records() | {key: sha256(data)})
        else:
            self.sql("REPLACE INTO cache VALUES (?, ?)", (key, sha256(data)))

    def _rows(self):
        # From a copy: opening the database itself would tidy up after a kill.
        with tempfile.TemporaryDirectory() as scratch:
            assert self.index.exists(), "the index is absent"
            for ending in ("", "-wal", "-journal"):
                if os.path.exists(f"{self.index}{ending}"):
                    shutil.copyfile(f"{self.index}{ending}", f"{scratch}/db{ending}")
            with closing(sqlite3.connect(f"{scratch}/db")) as db:
                db.execute("PRAGMA synchronous = OFF")
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                return db.execute("SELECT rowid, * FROM cache").fetchall()

    def records(self):
        if self.is_text:
            return from_text(self.form, self.index.read_text())
        return {row[1]: row[2] for row in self._rows()}

    def entries(self):
        """For each key, its record and the hash of its bytes. None stands for nothing."""
        if self.form == "blobs":
            rows = {row[1]: (row[2], sha256(row[3])) for row in self._rows()}
            return dict.fromkeys(self.keys, (None, None)) | rows
        records = self.records()
        paths = {key: self.store / key for key in (*self.keys, *records)}
        return {
            key: (records.get(key), sha256(path.read_bytes()) if path.is_file() else None)
            for key, path in paths.items()
        }

    def exactly(self):
        """Every name, byte, mode, owner and file time; of a database, its rows."""
        found = {}
        for path in self.store.rglob("*"):
            status = path.lstat()
            facts = [status.st_mode, status.st_uid, status.st_gid]
            if path == self.index and not self.is_text:
                facts.append(sha256(repr(self._rows()).encode()))
            elif path.is_file():
                facts += [sha256(path.read_bytes()), status.st_mtime_ns]
            found[str(path.relative_to(self.store))] = facts
        return found

    def repaired(self, *, evicted=False):
        """What `entries` must give after a whole repair."""
        entries = {key: (sha256(right(key)),) * 2 for key in self.keys}
        faulty = FAULTY[:2] if self.form == "blobs" else FAULTY
        return entries | dict.fromkeys(faulty if evicted else (), (None, None))


def hashes_under(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return {sha256(path.read_bytes()) for path in paths if path.is_file()}


def temporary_files(*folders):
    endings = (".tmp", ".new", ".part", ".out", ".reserve", "index.db-journal", "index.db-wal")
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return [str(p) for p in paths if p.name.endswith(endings) or p.parent.name == "incoming"]
