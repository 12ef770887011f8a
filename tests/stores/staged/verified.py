"""The verified cache, with bytes and with checksums only."""

import sqlite3
from contextlib import closing

from inspector.cache import VerifiedCache
from tests.support.scenes import payload, put, rot, sha256, snapshot
from tests.support.staged import Staged

NAMES = ("a.bin", "deep/b c.bin", "é.bin")
VICTIM = NAMES[1]


def _staged(folder, damage, *, checksums_only):
    cache = VerifiedCache(folder / "cache", checksums_only=checksums_only)
    stored = {}
    for name in NAMES:
        data = put(folder / "mirror" / name, payload(name))
        stored[name] = cache.put(name, data, expect=f"sha256:{sha256(data)}")

    def run(statement, *values):
        with closing(sqlite3.connect(cache.path / "verified-cache.db")) as db, db:
            return db.execute(statement, values).fetchall()

    def contents():
        files = {} if checksums_only else snapshot(cache.path / "objects")
        return run("SELECT rowid, * FROM entries"), files

    harm = lambda: damage(stored, run)  # noqa: E731
    return Staged("verified", cache.path, VICTIM, harm, folder / "mirror", contents=contents)


def _rot_bytes(stored, _):
    rot(stored[VICTIM].path)


def _swap_record(stored, run):
    run("UPDATE entries SET blake3 = ? WHERE object_id = ?", stored["a.bin"].record.blake3, VICTIM)


def stage_verified(folder):
    return _staged(folder, _rot_bytes, checksums_only=False)


def stage_verified_with_a_changed_record(folder):
    return _staged(folder, _swap_record, checksums_only=False)


def stage_verified_checksums(folder):
    return _staged(folder, _swap_record, checksums_only=True)
