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
from tests.safety.scene import (
    EVICT,
    FAULTY,
    HALF,
    ROTTEN,
    SOUND,
    TEXT_FORMS,
    Scene,
    as_text,
    right,
)
from tests.support.cli import until
from tests.support.scenes import flipped, put, rot, sha256

APPLY = ("--yes", "--format", "json")
NEWER = b"what the owner stored later"
quick = pytest.mark.usefixtures("no_waiting")


@quick
def test_a_second_repair_is_refused_and_told_who_holds_the_store(scene):
    first = held("repair", *scene.args, "--yes")
    second = start("repair", scene.store, "--origin", scene.origin, "--yes")
    undo = start("undo", scene.index, "--yes")
    for refused in (second, undo):
        assert f"locked by pid {first.pid} " in refused.wait(2).err
    first.signal(signal.SIGCONT).wait(0)
    assert scene.entries() == scene.repaired()


@pytest.mark.slow
def test_a_second_user_is_refused_and_told_who_holds_the_store(open_folder, monkeypatch):
    scene = Scene(open_folder / "shared", "json")
    for path in (scene.store, *scene.store.rglob("*")):
        os.chown(path, OWNER, OWNER)
    monkeypatch.setenv("CACHE_INSPECTOR_STATE", str(open_folder / "owner"))
    first = held("repair", *scene.args, "--yes", user=OWNER)
    for user in (COLLEAGUE, None):
        monkeypatch.setenv("CACHE_INSPECTOR_STATE", str(open_folder / f"state-of-{user}"))
        refusal = run("repair", *scene.args, "--yes", user=user, exits=2).err
        assert f"locked by pid {first.pid} (user {OWNER}:" in refusal
    first.signal(signal.SIGCONT).wait(0)
    assert scene.entries() == scene.repaired()


@quick
@pytest.mark.slow
def test_the_holders_password_is_not_shown(scene):
    def hold():
        lock = os.open(scene.store, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.set_inheritable(lock, True)
        address = "https://me:hunter2@backups.invalid/"
        os.execv("/bin/sh", ["sh", "-c", "echo held; sleep 60; :", address])

    holder = Process(hold)
    until(lambda: holder.out)
    refusal = run("repair", *scene.args, "--yes", exits=2).err
    assert "backups.invalid" in refusal
    assert "hunter2" not in refusal


@quick
def test_a_lock_held_for_an_instant_is_waited_for(scene):
    def hold_it_until_the_repair_waits():
        try_flock, sleep = locking.try_flock, time.sleep
        lock = os.open(scene.store, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)

        def trying(descriptor, **options):
            time.sleep = lambda _: fcntl.flock(lock, fcntl.LOCK_UN)
            try:
                return try_flock(descriptor, **options)
            finally:
                time.sleep = sleep

        locking.try_flock = trying

    run("repair", *scene.args, "--yes", before=hold_it_until_the_repair_waits)
    assert scene.entries() == scene.repaired()


@quick
def test_a_saved_plan_is_applied_exactly_as_reviewed(scene, tmp_path):
    before, plan = scene.exactly(), tmp_path / "plan.json"
    run("repair", *scene.args, "--save-plan", plan)
    assert scene.exactly() == before
    rot(scene.store / SOUND[0])
    ran = run("repair", scene.index, "--plan", plan, *APPLY, exits=1)
    assert outcomes(ran) == dict.fromkeys(FAULTY, "done")
    assert (scene.store / SOUND[0]).read_bytes() == flipped(right(SOUND[0]))


@quick
@pytest.mark.parametrize("options", [(), EVICT], ids=["refetch", "evict"])
@pytest.mark.parametrize("form", ["jsonl", "blobs"])
def test_what_the_owner_wrote_since_the_plan_stays(tmp_path, form, options):
    scene, plan = Scene(tmp_path, form), tmp_path / "plan.json"
    run("repair", *scene.args, *options, "--save-plan", plan)
    scene.owner_stores(ROTTEN, NEWER)
    scene.owner_stores("added.bin", NEWER)
    ran = run("repair", scene.index, "--plan", plan, *APPLY, exits=None)
    assert (outcomes(ran)[ROTTEN], outcomes(ran)[HALF]) == ("skipped", "done")
    newer = dict.fromkeys((ROTTEN, "added.bin"), (sha256(NEWER),) * 2)
    assert scene.entries() == scene.repaired(evicted=bool(options)) | newer


@quick
@pytest.mark.parametrize("options", [(), EVICT], ids=["refetch", "evict"])
@pytest.mark.parametrize("form", ["csv", "blobs"])
def test_what_the_owner_wrote_since_the_repair_stays(tmp_path, form, options):
    scene = Scene(tmp_path, form)
    old = scene.entries()
    run("repair", *scene.args, *options, "--yes")
    scene.owner_stores(ROTTEN, NEWER)
    scene.owner_stores("added.bin", NEWER)
    ran = run("undo", scene.index, *APPLY, exits=1)
    assert (outcomes(ran)[ROTTEN], outcomes(ran)[HALF]) == ("left", "undone")
    assert scene.entries() == old | dict.fromkeys((ROTTEN, "added.bin"), (sha256(NEWER),) * 2)


@quick
def test_a_half_written_index_is_not_taken_for_one_without_the_record(scene):
    whole = scene.index.read_bytes()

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

    run("repair", *scene.args, *EVICT, "--yes", before=owner_is_halfway_at_the_first_reading)
    assert scene.entries() == scene.repaired(evicted=True)


@quick
@pytest.mark.slow
def test_a_repair_fits_between_a_hundred_appends_a_second_and_loses_none(tmp_path):
    scene, stop = Scene(tmp_path, "jsonl"), tmp_path / "stop"
    run("repair", *scene.args, *EVICT, "--save-plan", tmp_path / "plan.json")

    def append():
        for number in itertools.count():
            put(scene.store / f"added-{number}", NEWER)
            with scene.index.open("a") as index:
                index.write(as_text("jsonl", {f"added-{number}": sha256(NEWER)}))
            print(number)
            if stop.exists():
                return
            time.sleep(0.01)

    owner = Process(append)
    until(lambda: owner.out)
    ran = run("repair", scene.index, "--plan", tmp_path / "plan.json", *APPLY, exits=None)
    stop.touch()
    added = [f"added-{number}" for number in owner.wait(0).out.split()]
    assert outcomes(ran) == dict.fromkeys(FAULTY, "done")
    assert list(scene.records()) == [*SOUND, *added]


def restless_owner(folder, form, pause):
    """A healthy store whose index is emptied and written anew, in pieces, without end."""
    scene = Scene(folder, form, damaged=False)
    extra = {
        f"more/{n}.bin": sha256(put(scene.store / f"more/{n}.bin", b"%d" % n)) for n in range(40)
    }
    text = as_text(form, scene.records() | extra).encode()

    def rewrite():
        while True:
            with open(scene.index, "wb", buffering=0) as index:
                for at in range(0, len(text), 1000):
                    index.write(text[at : at + 1000])
                    time.sleep(pause / 10)
            print(end=".", flush=True)
            time.sleep(pause)

    owner = Process(rewrite)
    until(lambda: owner.out)
    return scene, owner


@pytest.mark.slow
@pytest.mark.parametrize("pause", [0, 0.05], ids=["tight", "pausing"])
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_an_index_rewritten_in_place_raises_no_alarm(tmp_path, form, pause):
    scene, owner = restless_owner(tmp_path, form, pause)
    watch = start("watch", scene.index)
    for _ in range(int(os.environ.get("RACE_CHECKS", 2))):
        ran = run("check", scene.index, "--format", "json", exits=None)
        assert ran.code in (0, 3), ran.out + ran.err
        assert ran.json["counts"].keys() <= {"ok", "in-flight"}, ran.out
        assert ran.code == 3 or ran.json["counts"] == {"ok": 46}, "a part was taken for the whole"
    until(lambda: watch.err)
    rewrites = len(owner.out)
    until(lambda: len(owner.out) > rewrites + 5)
    rot(scene.store / SOUND[0])  # to show that the watch is awake
    until(lambda: SOUND[0] in watch.out)
    events = map(json.loads, watch.signal(signal.SIGTERM).wait(0).out.splitlines())
    calm = ("ok", "in-flight", None)
    assert [e for e in events if e["verdict"] not in calm and e["key"] != SOUND[0]] == []
