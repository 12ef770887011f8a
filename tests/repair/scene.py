"""A store, its origin and a state folder on disk, and plans made by hand for the engine."""

import hashlib
import os
import sqlite3
import stat
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from inspector.model.digest import Digest
from inspector.model.plan import Action, Guard, Plan, Remedy
from inspector.model.step import (
    SQLITE,
    Book,
    DropRecord,
    OwnerLock,
    PutBlob,
    PutFile,
    PutRecord,
    QuarantineFile,
)
from inspector.model.verdict import Verdict
from inspector.origins.base import ObjectAbsentError, ObjectInfo, Transfer
from inspector.repair.apply import apply_plan
from inspector.repair.target import Observer, RepairTarget
from inspector.stores.base import StoreOptions
from inspector.stores.detect import open_store
from inspector.system.files import stamp_at
from inspector.system.sqlite.rows import encode_row

LONG_AGO = 1_600_000_000
OTHER_USER = 54321


def sha256(data):
    return Digest("sha256", hashlib.sha256(data).hexdigest())


def snapshot(root):
    """Every name under `root`, with its bytes, mode and owner, and a file's mtime."""
    found = {}
    for path in Path(root).rglob("*"):
        status = path.lstat()
        content = None
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
        mtime = None if stat.S_ISDIR(status.st_mode) else status.st_mtime_ns
        name = str(path.relative_to(root))
        found[name] = (content, status.st_mode, status.st_uid, status.st_gid, mtime)
    return found


def contents(root):
    return {name: facts[0] for name, facts in snapshot(root).items()}


def save(path, data):
    """Write as a careful owner does: to another name, then rename."""
    staged = path.with_name("owner.tmp")
    staged.write_bytes(data)
    staged.replace(path)


def outcomes(run):
    return [result.outcome.value for result in run.results]


def action(*steps, guards=(), locks=(), size=0):
    stamped = tuple(Guard(str(path), stamp_at(str(path))) for path in guards)
    return Action("id", "key", Verdict.DAMAGED, Remedy.EVICT, steps, stamped, tuple(locks), size)


class When(Observer):
    """Plays the owner: calls `deed` once the downloads of the last action begin."""

    def __init__(self, deed):
        self.deed = deed

    def started(self, key, done, total):
        if done == total - 1:
            self.deed()


class Scene:
    def __init__(self, root, quarantine=None):
        self.root = Path(root)
        self.store = self.root / "files" / "store"
        self.store.mkdir(parents=True)
        self.objects = {}
        self.index = self.store / "SHA256SUMS"
        self.database = self.store / "cache.db"
        self.target = RepairTarget(
            store=str(self.store),
            state=str(self.root / "state"),
            folders=(str(self.store),),
            index=str(self.index),
            quarantine=quarantine and str(quarantine),
        )

    def change_target(self, **fields):
        self.target = replace(self.target, **fields)

    def write(self, name, data, mode=0o644):
        path = self.store / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        path.chmod(mode)
        os.utime(path, (LONG_AGO, LONG_AGO))
        return path

    def list_files(self, **files):
        """Write the files, and a manifest of them."""
        for name, data in files.items():
            self.write(name, data)
        lines = (f"{sha256(data).hex}  {name}\n" for name, data in files.items())
        self.write(self.index.name, "".join(lines).encode(), 0o640)

    @contextmanager
    def fetch(self, source):
        if source not in self.objects:
            raise ObjectAbsentError(f"The origin has no {source}.")
        data = self.objects[source]
        yield Transfer(ObjectInfo(), iter([data[:3], data[3:]]))

    def take(self, name):
        return QuarantineFile(str(self.store / name) if name else str(self.store))

    def put(self, name, data):
        source = f"origin/{len(self.objects)}"
        self.objects[source] = data
        return PutFile(str(self.store / name), source, sha256(data), len(data))

    def entries(self):
        store = open_store(str(self.index), StoreOptions())
        return store, {entry.key: entry for entry in store.entries()}

    def drop(self, key):
        store, entries = self.entries()
        return next(s for s in store.steps_to_evict(entries[key]) if isinstance(s, DropRecord))

    def record(self, key, data):
        store, entries = self.entries()
        (step,) = store.steps_to_record(entries[key], sha256(data), len(data))
        return step

    def sql(self, script):
        with closing(sqlite3.connect(self.database)) as database:
            database.executescript(script)

    def rows(self, query="select rowid, * from t order by 1"):
        with closing(sqlite3.connect(self.database)) as database:
            database.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            return database.execute(query).fetchall()

    @property
    def table(self):
        return Book("index", str(self.database), SQLITE, "t")

    def drop_row(self, key, **old):
        return DropRecord(self.table, encode_row({"k": key}), encode_row(old))

    def put_row(self, key, old, new):
        return PutRecord(self.table, encode_row({"k": key}), encode_row(old), encode_row(new))

    def put_blob(self, key, column, data):
        file = self.put("", data)
        locator = encode_row({"k": key})
        return PutBlob(self.table, locator, locator, column, file.source, file.digest, file.size)

    def borg_lock(self):
        return OwnerLock(str(self.store / "lock.exclusive"), "Borg", "folder", "here@1.{pid}-0")

    def plan(self, *actions):
        return Plan("manifest", self.target.store, 0.0, actions)

    def apply(self, *actions, observer=None):
        return apply_plan(self.plan(*actions), self.target, self.fetch, observer or Observer())
