import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from inspector.system.sqlite.connect import is_database, read_only

SIZES = pytest.mark.parametrize("ballast", [1, 5 << 20], ids=["small", "large"])
MODES = pytest.mark.parametrize("mode", ["wal", "delete"])
UNFINISHED = (
    "db.execute('pragma cache_size=1'); db.execute('begin'); db.execute('update t set a = 2');"
    "db.execute('insert into ballast values (randomblob(500000))')"
)


@contextmanager
def owner(path, mode, ballast, then="pass"):
    """Another process that has committed the row (1), done `then`, and waits."""
    script = (
        f"import os, sqlite3, sys\ndb = sqlite3.connect(sys.argv[1], isolation_level=None)\n"
        f"db.executescript('pragma journal_mode={mode}; pragma synchronous=off; create table t(a);"
        f"create table ballast as select zeroblob({ballast}); insert into t values (1)')\n"
        f"{then}\nprint(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as process:
        process.stdout.readline()
        try:
            yield process
        finally:
            process.kill()


def state(folder):
    files = {each.name: (each.read_bytes(), each.stat().st_mtime_ns) for each in folder.iterdir()}
    return files, folder.stat().st_mtime_ns


def assert_reads_the_committed_row(path):
    before = state(path.parent)
    with read_only(str(path)) as db:
        assert db.execute("select a from t").fetchall() == [(1,)]
        with pytest.raises(sqlite3.OperationalError):
            db.execute("delete from t")
    assert state(path.parent) == before


@SIZES
@MODES
@pytest.mark.parametrize("then", ["db.close()", "pass", UNFINISHED], ids=["closed", "idle", "busy"])
def test_reading_sees_what_is_committed_and_writes_nothing(tmp_path, mode, ballast, then):
    path = tmp_path / "a ?#%\udcff.db"
    with owner(path, mode, ballast, then):
        assert_reads_the_committed_row(path)
    assert_reads_the_committed_row(path)  # its owner was killed: a hot journal, a lone WAL


@SIZES
def test_a_wal_is_read_without_its_shm_and_through_a_link(tmp_path, ballast):
    with owner(tmp_path / "a.db", "wal", ballast):
        pass
    os.unlink(tmp_path / "a.db-shm")
    (tmp_path / "link").symlink_to("a.db")
    assert_reads_the_committed_row(tmp_path / "link")


@SIZES
@MODES
def test_a_writer_that_never_rests_is_read(tmp_path, mode, ballast):
    forever = "print(flush=True)\nwhile True: db.execute('insert into t values (1)')"
    with owner(tmp_path / "a.db", mode, ballast, forever) as process:
        for _ in range(10):
            with read_only(str(tmp_path / "a.db"), private=True) as db:
                assert db.execute("select min(a) from t").fetchone() == (1,)
        assert process.poll() is None, "the reader made the owner fail"


def test_no_read_fails_for_meeting_a_commit(tmp_path):
    forever = "print(flush=True)\nwhile True: db.execute('update t set a = a + 1')"
    with owner(tmp_path / "a.db", "wal", 5 << 20, forever), read_only(f"{tmp_path}/a.db") as db:
        end = time.monotonic() + 0.5
        while time.monotonic() < end:
            assert db.execute("select a from t").fetchall()


def test_text_that_is_not_utf8_is_kept(tmp_path):
    latin = "db.execute(\"update t set a = cast(x'e9' as text)\")"
    with owner(tmp_path / "a.db", "delete", 1, latin), read_only(str(tmp_path / "a.db")) as db:
        assert db.execute("select a from t").fetchone() == ("\udce9",)


def test_only_a_database_is_one(tmp_path):
    (tmp_path / "text").write_text("SQLite format 3")
    os.mkfifo(tmp_path / "pipe")
    with owner(tmp_path / "a.db", "delete", 1):
        found = [is_database(str(tmp_path / name)) for name in ("a.db", "text", "pipe", "gone")]
    assert found == [True, False, False, False]


def test_an_owner_that_comes_and_goes_neither_waits_nor_tears_the_reading(tmp_path):
    path = tmp_path / "quiet.db"

    def visit(script):
        with closing(sqlite3.connect(path, timeout=0)) as owner:
            owner.executescript(f"pragma journal_mode = wal; {script}")

    visit("create table t (v); insert into t values (zeroblob(100000))")
    os.utime(path, (0, 0))
    before = path.read_bytes()

    with read_only(str(path)) as reader:
        visit("delete from t; insert into t values ('new')")

        assert path.read_bytes() == before
        assert reader.execute("select v from t").fetchall() == [(bytes(100000),)]
    with read_only(str(path)) as reader:
        assert reader.execute("select v from t").fetchall() == [("new",)]


@MODES
def test_a_database_at_rest_is_not_opened_for_writing(tmp_path, mode):
    path = tmp_path / "a.db"
    with owner(path, mode, 1, "db.close()"):
        os.utime(path, (0, 0))

    with read_only(str(path)) as db:
        db.execute("select a from t").fetchall()
        modes = {file.mode for file in psutil.Process().open_files() if file.path == str(path)}

    assert modes == {"r"}
