"""Nothing that we do takes the WAL from a running owner, whether or not it holds its locks."""

import os
import signal
from collections import namedtuple
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from inspector.system import locks, open_files
from inspector.system.sqlite.connect import read_only
from tests.safety.processes import dying_at, held, outcomes, run, verdicts
from tests.safety.scene import EVICT, ROTTEN, SOUND, Scene
from tests.support.recovery import connected, sql

pytestmark = pytest.mark.usefixtures("no_waiting", "no_syncs")


@pytest.fixture(autouse=True)
def _one_look(monkeypatch):
    """These owners never come or go while they are looked at."""
    monkeypatch.setattr("inspector.system.sqlite.owners._LOOKS", 1)
    monkeypatch.setattr(open_files, "_CLOSING_SECONDS", 0)


@pytest.fixture
def blobs(tmp_path):
    return Scene(tmp_path, "blobs")


def side_files(scene):
    files = (Path(f"{scene.index}{end}") for end in ("-wal", "-shm"))
    return {file.name: (file.stat().st_ino, file.read_bytes()) for file in files if file.exists()}


def assert_others_see_what_it_stores(owner, scene):
    owner.execute("insert into cache (path) values ('late')")
    assert "late" in scene.records()


@pytest.mark.parametrize("manner", ["lockless", "exclusive"])
def test_a_repair_is_refused_beside_an_owner_without_locks(blobs, manner):
    with connected(blobs.index, manner) as owner:
        before = side_files(blobs)
        refusal = run("repair", *blobs.args, "--yes", exits=2).err

        assert f"pid {owner.pid}" in refusal
        assert "Nothing was changed. Stop it" in refusal
        assert side_files(blobs) == before
        assert_others_see_what_it_stores(owner, blobs)


def test_a_readers_lock_is_not_taken_for_the_owners(blobs):
    sql(blobs.index, "create table ballast as select zeroblob(5000000)")
    with connected(blobs.index, "lockless"), read_only(str(blobs.index)) as reader:
        reader.execute("select count(*) from cache").fetchall()

        assert "without SQLite's locks" in run("repair", *blobs.args, "--yes", exits=2).err


def test_an_owner_without_locks_is_noticed_though_it_cannot_be_named(blobs, monkeypatch):
    monkeypatch.setattr(open_files, "find_open_files", lambda _: open_files.OpenFiles((), 1))
    with connected(blobs.index, "lockless") as owner:
        assert "another user or container" in run("repair", *blobs.args, "--yes", exits=2).err
        assert_others_see_what_it_stores(owner, blobs)


@pytest.mark.parametrize(
    ("killed", "command", "exits"),
    [
        (False, ("undo", "--yes"), 1),
        (True, ("undo", "--yes"), 2),
        (True, ("repair", "--resume"), 2),
    ],
)
def test_undo_and_resume_wait_for_an_owner_without_locks(blobs, killed, command, exits):
    old = blobs.entries()
    dying = dying_at("before settled") if killed else None
    run("repair", *blobs.args, "--yes", before=dying, exits=-signal.SIGKILL if killed else 0)
    with connected(blobs.index, "lockless") as owner:
        before = side_files(blobs)
        ran = run(*command, *blobs.args, exits=exits)

        assert f"pid {owner.pid}" in ran.out + ran.err
        assert side_files(blobs) == before
    run(*command, *blobs.args)
    assert blobs.entries() == (old if "undo" in command else blobs.repaired())


def test_an_owner_without_locks_that_starts_during_a_repair_keeps_its_wal(blobs):
    repair = held("repair", *blobs.args, *EVICT, "--yes")
    with connected(blobs.index, "lockless") as owner:
        repair.signal(signal.SIGCONT).wait(0)

        assert blobs.entries() == blobs.repaired(evicted=True)
        assert_others_see_what_it_stores(owner, blobs)


def test_a_repair_is_refused_beside_a_writer_of_a_deleted_wal(blobs):
    with connected(blobs.index) as owner:
        for name in side_files(blobs):
            os.unlink(blobs.store / name)

        assert f"pid {owner.pid}" in run("repair", *blobs.args, "--yes", exits=2).err
        assert side_files(blobs) == {}


@pytest.mark.parametrize("ballast", [1, 5 << 20], ids=["copied", "read in place"])
def test_a_check_leaves_the_wal_of_an_owner_without_locks(blobs, ballast):
    sql(blobs.index, "create table ballast as select zeroblob(?)", ballast)
    with connected(blobs.index, "lockless") as owner:
        owner.execute(f"delete from cache where path = '{ROTTEN}'")
        before = side_files(blobs)

        assert ROTTEN not in verdicts(*blobs.args, exits=1)
        assert side_files(blobs) == before


def test_the_wal_of_an_emptied_database_is_kept(blobs):
    """The WAL may be all that is left of the store."""
    run("repair", *blobs.args, "--yes")
    with connected(blobs.index) as owner:
        owner.execute("pragma wal_autocheckpoint = 0")
        owner.execute("create table ballast as select zeroblob(5000000)")
        os.truncate(blobs.index, 0)
        before = side_files(blobs)

        run("check", blobs.index, "--kind", "caveman", exits=3)
        run("undo", blobs.index, "--yes", exits=1)
        assert side_files(blobs) == before
        owner.kill()
    assert verdicts(blobs.index, "--kind", "caveman", exits=1) == {"index.db": "damaged"}


@pytest.fixture
def as_on_macos(monkeypatch):
    """No /proc, no leases, and no mode in psutil's list of open files."""
    is_folder, open_files = os.path.isdir, psutil.Process.open_files
    file = namedtuple("File", "path fd")
    monkeypatch.setattr(os.path, "isdir", lambda path: path != "/proc/self/fd" and is_folder(path))
    monkeypatch.setattr(
        psutil.Process, "open_files", lambda self: [file(*one[:2]) for one in open_files(self)]
    )
    monkeypatch.delattr(locks.fcntl, "F_SETLEASE")
    monkeypatch.setattr("inspector.repair.execute.moves.HAS_LEASES", False)
    # Each of this machine's other processes would only slow the tests down.
    tests = psutil.Process()
    monkeypatch.setattr(psutil, "process_iter", lambda: [tests, *tests.children(recursive=True)])


@pytest.mark.slow
@pytest.mark.usefixtures("as_on_macos")
class TestWhereModesCannotBeSeen:
    def test_an_index_that_is_held_is_not_replaced(self, scene):
        with open(scene.index, "a"):
            assert f"pid {os.getpid()}" in run("repair", *scene.args, "--yes", exits=2).err

    def test_readers_of_a_healthy_store_raise_no_alarm(self, tmp_path):
        scene = Scene(tmp_path, damaged=False)
        with ExitStack() as stack:
            for path in (scene.index, scene.store / SOUND[0], scene.origin / SOUND[1]):
                stack.enter_context(open(path))
            writers = run("check", *scene.args, "--format", "json").json["writers"]

        assert not writers["alarming"]
        assert writers["lines"][0].startswith("Open, perhaps for writing, by")

    def test_a_wrong_file_that_is_held_may_be_in_flight(self, scene):
        with open(scene.store / ROTTEN, "a"):
            assert verdicts(*scene.args, exits=1)[ROTTEN] == "in-flight"

    def test_a_file_that_is_held_since_the_plan_stays_in_place(self, scene, tmp_path):
        plan, old = tmp_path / "plan.json", scene.entries()
        run("repair", *scene.args, "--save-plan", plan)
        with open(scene.store / ROTTEN, "a"):
            ran = run("repair", *scene.args, "--plan", plan, "--yes", "--format", "json", exits=0)

        assert outcomes(ran)[ROTTEN] == "skipped"
        assert scene.entries() == scene.repaired() | {ROTTEN: old[ROTTEN]}

    def test_only_an_owner_without_locks_stops_a_repair_of_rows(self, blobs):
        with connected(blobs.index, "lockless"):
            run("repair", *blobs.args, "--yes", exits=2)
        with connected(blobs.index) as owner:
            run("repair", *blobs.args, "--yes")
            assert_others_see_what_it_stores(owner, blobs)
