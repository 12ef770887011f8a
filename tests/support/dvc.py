"""A DVC project, made by hand as DVC 3 makes it, and the real DVC kept inside a folder."""

import hashlib
import json
import os
import sqlite3
import subprocess
from contextlib import closing

from tests.support.cli import require_tool
from tests.support.scenes import put

_TABLE = """CREATE TABLE Cache (rowid INTEGER PRIMARY KEY, key BLOB, raw INTEGER, value BLOB);
            CREATE UNIQUE INDEX Cache_key_raw ON Cache(key, raw)"""


def md5(data):
    return hashlib.md5(data).hexdigest()


def object_name(digest, legacy=False):
    return f"{'' if legacy else 'files/md5/'}{digest[:2]}/{digest[2:]}"


class MadeProject:
    def __init__(self, folder):
        self.root, self.remote, site = folder / "project", folder / "remote", folder / "site"
        self.cache = self.root / ".dvc/cache"
        self.database = site / "repo/0123/hashes/local/cache.db"
        put(
            self.root / ".dvc/config",
            f"[core]\n    site_cache_dir = {site}\n    remote = r\n"
            "['remote \"r\"']\n    url = ../../remote\n",
        )
        put(self.root / ".dvc/tmp/lock", " 1\n")
        self.remote.mkdir()
        self.database.parent.mkdir(parents=True)
        with closing(sqlite3.connect(self.database)) as database:
            database.executescript(_TABLE)

    def store(self, data, digest=None, *, legacy=False, pushed=True):
        name = object_name(digest or md5(data), legacy)
        for folder in (self.cache, self.remote) if pushed else (self.cache,):
            put(folder / name, data)
            (folder / name).chmod(0o444)
        return self.cache / name

    def add(self, name, data, **how):
        """As `dvc add` and `dvc push`. Gives the object's path."""
        self.check_out(name, data, md5(data))
        text = f"outs:\n- md5: {md5(data)}\n  size: {len(data)}\n  hash: md5\n"
        put(self.root / f"{name}.dvc", f"{text}  path: {json.dumps(os.path.basename(name))}\n")
        return self.store(data, **how)

    def add_folder(self, name, files):
        for path, data in files.items():
            self.check_out(f"{name}/{path}", data, md5(data))
            self.store(data)
        listing = json.dumps([{"md5": md5(v), "relpath": k} for k, v in files.items()]).encode()
        digest = f"{md5(listing)}.dir"
        put(self.root / f"{name}.dvc", f"outs:\n- md5: {digest}\n  hash: md5\n  path: {name}\n")
        return self.store(listing, digest)

    def check_out(self, name, data, digest, algorithm="md5"):
        """Write a working file, and the row by which DVC takes it for `digest`."""
        path = self.root / name
        put(path, data)
        status = path.stat()
        validator = int(md5(str(([status.st_ino, status.st_mtime, len(data)],)).encode()), 16)
        value = {"version": 1, "checksum": str(validator), "hash_info": {algorithm: digest}}
        with closing(sqlite3.connect(self.database)) as database, database:
            insert = "INSERT OR REPLACE INTO Cache (key, raw, value) VALUES (?, 1, ?)"
            database.execute(insert, (str(path), json.dumps(value)))


def rows_of(database):
    with closing(sqlite3.connect(database)) as connection:
        return sorted(connection.execute("SELECT key, value FROM Cache"))


class RealProject:
    def __init__(self, folder, monkeypatch):
        self.program = require_tool("dvc")
        self.root, self.remote, self.site = (folder / n for n in ("project", "remote", "site"))
        self.cache = self.root / ".dvc/cache"
        put(folder / "global/config", "[core]\nanalytics = false\ncheck_update = false\n")
        monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(self.site))
        monkeypatch.setenv("DVC_GLOBAL_CONFIG_DIR", str(folder / "global"))
        monkeypatch.setenv("DVC_SYSTEM_CONFIG_DIR", str(folder / "system"))
        monkeypatch.setenv("PATH", os.path.dirname(self.program), prepend=os.pathsep)
        self.remote.mkdir()
        put(
            self.root / ".dvc/config",
            "[core]\nno_scm = True\nremote = r\n['remote \"r\"']\nurl = ../../remote\n",
        )

    def __call__(self, *args, check=True):
        ran = subprocess.run([self.program, *args], cwd=self.root, capture_output=True, text=True)
        assert not (check and ran.returncode), ran.stdout + ran.stderr
        return ran

    @property
    def database(self):
        (found,) = self.site.glob("repo/*/hashes/local/cache.db")
        return found
