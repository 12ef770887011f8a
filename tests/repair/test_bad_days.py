import ctypes
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from inspector.model.errors import RepairError
from inspector.model.run import RunState
from inspector.origins.base import ObjectInfo, OriginError, OriginUnreachableError, Transfer
from inspector.repair.apply import apply_plan, preflight, resume
from inspector.repair.purge import purge
from inspector.repair.target import Observer
from inspector.repair.undo import undo
from tests.repair.killing import in_child
from tests.repair.scene import OTHER_USER, Scene, When, action, contents, outcomes, snapshot

CLONE_NEWNS = 0x20000


@pytest.fixture(autouse=True)
def _without_pauses(monkeypatch):
    monkeypatch.setattr("inspector.origins.retry.sleep", lambda _: None)


@pytest.fixture
def with_own_mounts():
    """Runs a function in a child whose mounts nobody else sees."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("needs the right to make a mount namespace")

    def run(work):
        def isolated():
            assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
            mount("--make-rprivate", "/")
            work()

        assert in_child(isolated) == 0

    return run


def mount(*words):
    subprocess.run(["mount", *words], check=True)


def small_disk(folder):
    folder.mkdir(exist_ok=True)
    mount("-t", "tmpfs", "-o", "size=1m", "tmpfs", folder)
    return folder


def fill(folder):
    with suppress(OSError), open(folder / "filler", "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_preflight_writes_nothing(scene):
    scene.list_files(a=b"a")
    plan = scene.plan(action(scene.drop("a"), scene.take("a"), locks=[scene.borg_lock()]))
    before = snapshot(scene.root), scene.store.stat().st_mtime_ns
    room = preflight(plan, scene.target)
    assert (snapshot(scene.root), scene.store.stat().st_mtime_ns) == before
    assert room.free_bytes > 0
    assert apply_plan(plan, scene.target, scene.fetch).quarantine == room.quarantine


def test_too_little_space_is_refused_before_the_first_step(tmp_path, with_own_mounts):
    def work():
        s = Scene(small_disk(tmp_path))
        with pytest.raises(RepairError, match=r"needs 2.* MiB of free space"):
            s.apply(action(s.put("file", bytes(2 << 20))))

    with_own_mounts(work)


def test_a_disk_that_fills_midway_fails_that_action_and_loses_nothing(tmp_path, with_own_mounts):
    def work():
        s = Scene(small_disk(tmp_path))
        for name in "abc":
            s.write(name, name.encode())
        before = snapshot(s.store)
        many = [action(s.take(f"absent{n}")) for n in range(400)]  # the journal must grow
        actions = action(s.take("a")), *many, action(s.put("b", bytes(30_000)))
        run = s.apply(*actions, observer=When(lambda: fill(tmp_path)))
        assert (outcomes(run)[0], outcomes(run)[-1]) == ("done", "failed")
        assert "No space left" in run.results[-1].detail
        assert contents(s.store) == {"b": b"b", "c": b"c"}
        undo(s.target)
        assert snapshot(s.store) == before

    with_own_mounts(work)


def test_a_full_quarantine_disk_leaves_the_store_as_it_was(tmp_path, with_own_mounts):
    def work():
        s = Scene(tmp_path, small_disk(tmp_path / "small"))
        s.write("big", bytes(2 << 20))
        s.write("little", b"x")
        with pytest.raises(RepairError, match="free space"):
            s.apply(action(s.take("big"), size=2 << 20))
        assert outcomes(s.apply(action(s.take("big")), action(s.take("little")))) == [
            "failed",
            "done",
        ]
        assert contents(s.store) == {"big": bytes(2 << 20)}

    with_own_mounts(work)


def test_purge_works_on_a_full_disk(tmp_path, with_own_mounts):
    def work():
        s = Scene(small_disk(tmp_path))
        s.write("file", bytes(100_000))
        s.apply(action(s.take("file")))
        fill(tmp_path)
        assert purge(s.target) == 100_000

    with_own_mounts(work)


def test_a_store_that_is_a_mount_point_is_repaired_by_checked_copies(scene, with_own_mounts):
    def work():
        small_disk(scene.store)
        scene.list_files(a=b"a", b=b"b")
        before = snapshot(scene.store)
        run = scene.apply(action(scene.drop("a"), scene.take("a")))
        assert outcomes(run) == ["done"]
        assert run.quarantine.startswith(scene.target.state)
        assert outcomes(scene.apply(action(scene.take("")))) == ["failed"]
        undo(scene.target)
        assert snapshot(scene.store) == before

    with_own_mounts(work)


@pytest.mark.parametrize(("what", "why"), [("store", "read-only"), ("index", "bind-mounted")])
def test_a_read_only_store_or_a_bound_index_is_refused(scene, with_own_mounts, what, why):
    scene.list_files(a=b"a")

    def work():
        path = getattr(scene, what)
        mount("--bind", "-o", "ro" if what == "store" else "rw", path, path)
        with pytest.raises(RepairError, match=why):
            preflight(scene.plan(action(scene.drop("a"))), scene.target)

    with_own_mounts(work)


def test_an_unusable_state_folder_is_refused(scene):
    (scene.root / "state").write_bytes(b"")
    with pytest.raises(RepairError, match="CACHE_INSPECTOR_STATE"):
        scene.apply(action(scene.take("file")))


def test_an_ordinary_user_repairs_their_own_files_and_no_others(as_root, other_disk):
    with tempfile.TemporaryDirectory() as root:
        s = Scene(root, other_disk)
        s.list_files(a=b"a", b=b"b")
        s.write("theirs/file", b"x")
        for path in (root, other_disk, *Path(root).rglob("*")):
            if "theirs" not in str(path):
                os.chown(path, OTHER_USER, OTHER_USER)
        steps, before = (s.drop("a"), s.take("a"), s.put("b", b"B")), snapshot(s.store)

        def work():
            os.setgid(OTHER_USER), os.setuid(OTHER_USER)
            with pytest.raises(RepairError, match="no permission"):
                s.apply(action(s.take("theirs/file")))
            assert outcomes(s.apply(action(*steps))) == ["done"]
            assert outcomes(undo(s.target)) == ["undone"]

        assert in_child(work) == 0
        assert snapshot(s.store) == before


def dropping():
    yield b"go"
    raise OriginError("https://me:secret@host/x dropped the connection.", retryable=True)


@pytest.mark.parametrize(
    ("chunks", "why"),
    [
        (dropping, "dropped"),
        (lambda: iter([b"go"]), "2 of 4 bytes"),
        (lambda: iter([b"evil"]), "does not have the hash"),
        (lambda: iter(lambda: b"endless", None), "more than"),
    ],
)
def test_a_bad_download_fails_its_action_and_the_rest_go_on(scene, chunks, why):
    scene.write("file", b"old")
    scene.write("other", b"old")

    @contextmanager
    def fetch(_):
        yield Transfer(ObjectInfo(), chunks())

    plan = scene.plan(action(scene.put("file", b"good")), action(scene.take("other")))
    run = apply_plan(plan, scene.target, fetch)
    assert outcomes(run) == ["failed", "done"]
    assert why in run.results[0].detail
    assert "secret" not in run.results[0].detail
    assert contents(scene.store) == {"file": b"old"}
    assert os.listdir(f"{run.quarantine}/incoming") == []


def test_an_origin_that_is_down_is_not_waited_for_again_and_again(scene):
    asked = []

    def fetch(source):
        asked.append(source)
        raise OriginUnreachableError("It timed out.")

    steps = [scene.put(f"file{n}", b"x") for n in range(20)]
    steps = [type(s)(s.path, f"https://host/{s.source}", s.digest, s.size) for s in steps]
    assert set(outcomes(apply_plan(scene.plan(*map(action, steps)), scene.target, fetch))) == {
        "failed"
    }
    assert len(asked) == 3


def test_a_stop_in_a_download_leaves_the_rest_pending_and_resumable(scene):
    class Impatient(Observer):
        total = 0

        def fetched(self, size):
            self.total += size

        def should_stop(self):
            return self.total > 6

    actions = [action(scene.put(name, b"sound")) for name in "abc"]
    run = scene.apply(*actions, observer=Impatient())
    assert (run.state, outcomes(run)) == (RunState.STOPPED, ["done", "pending", "pending"])
    assert contents(scene.store) == {"a": b"sound"}
    assert outcomes(resume(scene.target, scene.fetch)) == ["done"] * 3
