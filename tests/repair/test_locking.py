import fcntl
import os
import shutil
import socket
import subprocess
import uuid

import pytest

from inspector.model.errors import RepairError
from inspector.model.run import RunState
from inspector.model.step import OwnerLock
from inspector.repair.apply import apply_plan
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.history import runs
from inspector.repair.target import RepairTarget
from inspector.repair.undo import undo
from tests.repair.scene import Scene, When, action, contents, outcomes, snapshot


def dead_pid():
    process = subprocess.Popen(["true"])
    process.wait()
    return process.pid


def test_a_second_repair_is_refused_and_told_who_holds_the_store(scene):
    scene.write("file", b"bad")
    other_user = RepairTarget(
        scene.target.store, str(scene.root / "other-state"), scene.target.folders
    )
    seen = []

    def meanwhile():
        seen.append(runs(scene.target)[0].state)
        with pytest.raises(RepairError, match=rf"locked by pid {os.getpid()} \(user "):
            apply_plan(scene.plan(action(scene.take("file"))), other_user, scene.fetch)

    assert outcomes(scene.apply(action(scene.take("file")), observer=When(meanwhile))) == ["done"]
    assert seen == [RunState.RUNNING]
    assert runs(other_user) == []


def test_the_owners_flock_is_respected_and_held(scene, monkeypatch):
    monkeypatch.setattr("inspector.repair.locking._WAIT_SECONDS", 0)
    scene.write("file", b"bad")
    lock = OwnerLock(str(scene.write("lock", b"")), "DVC")
    evict, announce, tried = action(scene.take("file"), locks=[lock]), ActiveRun.announce, []
    with open(lock.path) as owner:
        run = scene.apply(evict, observer=When(lambda: fcntl.flock(owner, fcntl.LOCK_EX)))
        assert outcomes(run) == ["failed"]
        with pytest.raises(RepairError, match="DVC's lock"):
            scene.apply(evict)

    def owner_tries(*arguments):
        with open(lock.path) as owner, pytest.raises(BlockingIOError) as refusal:
            fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
        tried.append(refusal)
        announce(*arguments)

    monkeypatch.setattr(ActiveRun, "announce", owner_tries)
    assert outcomes(scene.apply(evict)) == ["done"]
    assert outcomes(undo(scene.target)) == ["undone"]
    assert len(tried) == 2


def test_a_dead_lock_is_got_past_and_does_not_come_back(any_scene):
    s = any_scene
    s.write("chunks", b"bad")
    before = snapshot(s.store)
    s.write(f"lock.exclusive/here@1.{dead_pid()}-0", b"")
    run = s.apply(action(s.take(""), guards=[s.store], locks=[s.borg_lock()]))
    assert outcomes(run) == ["done"]
    assert contents(s.store.parent) == {}
    assert outcomes(undo(RepairTarget(s.target.store, s.target.state))) == ["undone"]
    assert snapshot(s.store) == before


@pytest.mark.parametrize(
    ("holder", "why"), [(f"here@1.{os.getppid()}-0", "held by pid"), ("there@2.1-0", "not of this")]
)
def test_a_live_or_foreign_lock_refuses(scene, holder, why):
    scene.write(f"lock.exclusive/{holder}", b"")
    before = snapshot(scene.store)
    with pytest.raises(RepairError, match=why):
        scene.apply(action(scene.take(""), locks=[scene.borg_lock()]))
    assert snapshot(scene.store) == before


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("borg"), reason="needs borg")
def test_real_borg_waits_for_our_lock_and_works_after_undo(tmp_path, monkeypatch):
    s, host = Scene(tmp_path), f"{socket.gethostname()}@{uuid.getnode()}"
    monkeypatch.setenv("BORG_BASE_DIR", str(tmp_path / "borg"))
    monkeypatch.setenv("BORG_CACHE_DIR", str(s.store))
    monkeypatch.setenv("BORG_HOST_ID", host)

    def borg(*words):
        return subprocess.run(["borg", *words, tmp_path / "repo"], capture_output=True, text=True)

    assert borg("init", "--encryption=none").returncode == 0
    cache = next(path for path in s.store.iterdir() if path.is_dir())
    lock = OwnerLock(str(cache / "lock.exclusive"), "Borg", "folder", host + ".{pid}-0")
    announce, answers = ActiveRun.announce, []
    with monkeypatch.context() as patch:
        patch.setattr(
            ActiveRun, "announce", lambda *a: (answers.append(borg("info")), announce(*a))
        )
        assert outcomes(s.apply(action(s.take(cache.name), locks=[lock]))) == ["done"]
    assert "lock" in answers[0].stderr
    assert outcomes(undo(s.target)) == ["undone"]
    assert borg("info").returncode == 0
