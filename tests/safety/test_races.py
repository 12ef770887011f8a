"""Repairs against one another, and against an owner that goes on writing."""

import fcntl
import itertools
import json
import os
import signal
import time

import pytest

from inspector.repair import locking
from inspector.repair.execute import edit_text
from tests.safety.processes import COLLEAGUE, OWNER, Process, held, outcomes, run, start
from tests.safety.shelves import (
    EVICT,
    FAULTY,
    HALF,
    ROTTEN,
    SOUND,
    TEXT_FORMS,
    Shelf,
    as_text,
    right,
)
from tests.support.cli import until
from tests.support.scenes import flipped, put, rot, sha256

APPLY = ("--yes", "--format", "json")
NEWER = b"what the owner stored later"
quick = pytest.mark.usefixtures("no_waiting")


@quick
def test_a_second_repair_is_refused_and_told_who_holds_the_store(shelf):
    first = held("repair", *shelf.args, "--yes")
    second = start("repair", shelf.store, "--origin", shelf.origin, "--yes")
    undo = start("undo", shelf.index, "--yes")
    for refused in (second, undo):
        assert f"locked by pid {first.pid} " in refused.wait(2).err
    first.signal(signal.SIGCONT).wait(0)
    assert shelf.entries() == shelf.repaired()


@pytest.mark.slow
def test_a_second_user_is_refused_and_told_who_holds_the_store(open_folder, monkeypatch):
    shelf = Shelf(open_folder / "shared", "json")
    for path in (shelf.store, *shelf.store.rglob("*")):
        os.chown(path, OWNER, OWNER)
    monkeypatch.setenv("CACHE_INSPECTOR_STATE", str(open_folder / "owner"))
    first = held("repair", *shelf.args, "--yes", user=OWNER)
    for user in (COLLEAGUE, None):
        monkeypatch.setenv("CACHE_INSPECTOR_STATE", str(open_folder / f"state-of-{user}"))
        refusal = run("repair", *shelf.args, "--yes", user=user, exits=2).err
        assert f"locked by pid {first.pid} (user {OWNER}:" in refusal
    first.signal(signal.SIGCONT).wait(0)
    assert shelf.entries() == shelf.repaired()


@quick
@pytest.mark.slow
def test_the_holders_password_is_not_shown(shelf):
    def hold():
        lock = os.open(shelf.store, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock, True)
        address = "https://me:hunter2@backups.invalid/"
        os.execv("/bin/sh", ["sh", "-c", "echo held; sleep 60; :", address])

    holder = Process(hold)
    until(lambda: holder.out)
    refusal = run("repair", *shelf.args, "--yes", exits=2).err
    assert "backups.invalid" in refusal
    assert "hunter2" not in refusal


@quick
def test_a_lock_held_for_an_instant_is_waited_for(shelf):
    def hold_it_until_the_repair_waits():
        try_flock, sleep = locking.try_flock, time.sleep
        lock = os.open(shelf.store, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)

        def trying(descriptor, **options):
            time.sleep = lambda _: fcntl.flock(lock, fcntl.LOCK_UN)
            try:
                return try_flock(descriptor, **options)
            finally:
                time.sleep = sleep

        locking.try_flock = trying

    run("repair", *shelf.args, "--yes", before=hold_it_until_the_repair_waits)
    assert shelf.entries() == shelf.repaired()


@quick
def test_a_saved_plan_is_applied_exactly_as_reviewed(shelf, tmp_path):
    before, plan = shelf.exactly(), tmp_path / "plan.json"
    run("repair", *shelf.args, "--save-plan", plan)
    assert shelf.exactly() == before
    rot(shelf.store / SOUND[0])
    ran = run("repair", shelf.index, "--plan", plan, *APPLY, exits=1)
    assert outcomes(ran) == dict.fromkeys(FAULTY, "done")
    assert (shelf.store / SOUND[0]).read_bytes() == flipped(right(SOUND[0]))


@quick
@pytest.mark.parametrize("options", [(), EVICT], ids=["refetch", "evict"])
@pytest.mark.parametrize("form", ["jsonl", "blobs"])
def test_what_the_owner_wrote_since_the_plan_stays(tmp_path, form, options):
    shelf, plan = Shelf(tmp_path, form), tmp_path / "plan.json"
    run("repair", *shelf.args, *options, "--save-plan", plan)
    shelf.owner_stores(ROTTEN, NEWER)
    shelf.owner_stores("added.bin", NEWER)
    ran = run("repair", shelf.index, "--plan", plan, *APPLY, exits=None)
    assert (outcomes(ran)[ROTTEN], outcomes(ran)[HALF]) == ("skipped", "done")
    newer = dict.fromkeys((ROTTEN, "added.bin"), (sha256(NEWER),) * 2)
    assert shelf.entries() == shelf.repaired(evicted=bool(options)) | newer


@quick
@pytest.mark.parametrize("options", [(), EVICT], ids=["refetch", "evict"])
@pytest.mark.parametrize("form", ["csv", "blobs"])
def test_what_the_owner_wrote_since_the_repair_stays(tmp_path, form, options):
    shelf = Shelf(tmp_path, form)
    old = shelf.entries()
    run("repair", *shelf.args, *options, "--yes")
    shelf.owner_stores(ROTTEN, NEWER)
    shelf.owner_stores("added.bin", NEWER)
    ran = run("undo", shelf.index, *APPLY, exits=1)
    assert (outcomes(ran)[ROTTEN], outcomes(ran)[HALF]) == ("left", "undone")
    assert shelf.entries() == old | dict.fromkeys((ROTTEN, "added.bin"), (sha256(NEWER),) * 2)


@quick
def test_a_half_written_index_is_not_taken_for_one_without_the_record(shelf):
    whole = shelf.index.read_bytes()

    def owner_is_halfway_at_the_first_reading():
        read = edit_text._read

        def reading(path):
            edit_text._read = read
            with open(path, "wb") as index:
                try:
                    return read(path)
                finally:
                    index.write(whole)

        edit_text._read = reading

    run("repair", *shelf.args, *EVICT, "--yes", before=owner_is_halfway_at_the_first_reading)
    assert shelf.entries() == shelf.repaired(evicted=True)


@quick
@pytest.mark.slow
def test_a_repair_fits_between_a_hundred_appends_a_second_and_loses_none(tmp_path):
    shelf, stop = Shelf(tmp_path, "jsonl"), tmp_path / "stop"
    run("repair", *shelf.args, *EVICT, "--save-plan", tmp_path / "plan.json")

    def append():
        for number in itertools.count():
            put(shelf.store / f"added-{number}", NEWER)
            with shelf.index.open("a") as index:
                index.write(as_text("jsonl", {f"added-{number}": sha256(NEWER)}))
            print(number)
            if stop.exists():
                return
            time.sleep(0.01)

    owner = Process(append)
    until(lambda: owner.out)
    ran = run("repair", shelf.index, "--plan", tmp_path / "plan.json", *APPLY, exits=None)
    stop.touch()
    added = [f"added-{number}" for number in owner.wait(0).out.split()]
    assert outcomes(ran) == dict.fromkeys(FAULTY, "done")
    assert list(shelf.records()) == [*SOUND, *added]


def restless_owner(folder, form, pause):
    """A healthy store whose index is emptied and written anew, in pieces, without end."""
    shelf = Shelf(folder, form, damaged=False)
    extra = {
        f"more/{n}.bin": sha256(put(shelf.store / f"more/{n}.bin", b"%d" % n)) for n in range(40)
    }
    text = as_text(form, shelf.records() | extra).encode()

    def rewrite():
        while True:
            with open(shelf.index, "wb", buffering=0) as index:
                for at in range(0, len(text), 1000):
                    index.write(text[at : at + 1000])
                    time.sleep(pause / 10)
            print(end=".", flush=True)
            time.sleep(pause)

    owner = Process(rewrite)
    until(lambda: owner.out)
    return shelf, owner


@pytest.mark.slow
@pytest.mark.parametrize("pause", [0, 0.05], ids=["tight", "pausing"])
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_an_index_rewritten_in_place_raises_no_alarm(tmp_path, form, pause):
    shelf, owner = restless_owner(tmp_path, form, pause)
    watch = start("watch", shelf.index)
    for _ in range(int(os.environ.get("RACE_CHECKS", 2))):
        ran = run("check", shelf.index, "--format", "json", exits=None)
        assert ran.code in (0, 3), ran.out + ran.err
        assert ran.json["counts"].keys() <= {"ok", "in-flight"}, ran.out
        assert ran.code == 3 or ran.json["counts"] == {"ok": 46}, "a part was taken for the whole"
    until(lambda: watch.err)
    rewrites = len(owner.out)
    until(lambda: len(owner.out) > rewrites + 5)
    rot(shelf.store / SOUND[0])  # to show that the watch is awake
    until(lambda: SOUND[0] in watch.out)
    events = map(json.loads, watch.signal(signal.SIGTERM).wait(0).out.splitlines())
    calm = ("ok", "in-flight", None)
    assert [e for e in events if e["verdict"] not in calm and e["key"] != SOUND[0]] == []
