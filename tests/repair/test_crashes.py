"""SIGKILL before every change that a repair or an undo makes, for every kind of step."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from inspector.model.errors import RepairError
from inspector.model.run import RunState
from inspector.repair.apply import resume
from inspector.repair.execute import moves
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.history import runs
from inspector.repair.purge import purge
from inspector.repair.undo import undo
from tests.repair.killing import die, in_child, killed_at
from tests.repair.scene import Scene, action, contents, outcomes, save, snapshot
from tests.support.seeds import dice


def takes(s):
    s.write("file", b"rotten")
    s.write("tree/inner", b"inner", 0o400)
    (s.store / "link").symlink_to("file")
    return [action(s.take(name), guards=[s.store / name]) for name in ("file", "link", "tree")]


def puts(s):
    path = s.write("file", b"rotten", 0o600)
    return [action(s.put("file", b"sound"), guards=[path]), action(s.put("new/file", b"fresh"))]


def records(s):
    s.list_files(a=b"a", b=b"b", c=b"c")
    return [
        action(s.drop("a"), s.take("a"), guards=[s.index, s.store / "a"]),
        action(s.put("b", b"B"), s.record("b", b"B"), guards=[s.index, s.store / "b"]),
    ]


def rows(s, mode="delete"):
    s.sql(f"""pragma journal_mode = {mode}; create table t (k primary key, hash, body);
        insert into t values ('a', 1, x'01'), ('b', 2, x'02'), ('c', 3, x'03');""")
    return [
        action(s.drop_row("a", hash=1), guards=[s.database]),
        action(s.put_blob("b", "body", b"sound"), s.put_row("b", {"hash": 2}, {"hash": 9})),
    ]


def wal_rows(s):
    return rows(s, "wal")


def whole_store(s):
    path = s.write("chunks", b"rotten")
    return [action(s.take(""), guards=[path], locks=[s.borg_lock()])]


def everything(s):
    return records(s) + rows(s) + takes(s)


def state_of(s, look=snapshot):
    """The store's files, and its rows in place of the database's bytes."""
    found = look(s.store.parent)
    if found.pop("store/cache.db", None):
        found |= {f"row {row[1]}": row for row in s.rows()}
    return found


class Trial:
    """Stages one case again and again, and knows its state before and after a whole repair."""

    def __init__(self, folder, quarantine, stage):
        self.folder, self.quarantine, self.stage = folder / "trial", quarantine, stage
        s, actions = self.fresh()
        self.old = state_of(s, contents)
        assert set(outcomes(s.apply(*actions))) == {"done"}
        self.new = state_of(s, contents)
        assert self.new != self.old

    def fresh(self):
        for folder in (self.folder, *(Path(self.quarantine).iterdir() if self.quarantine else ())):
            shutil.rmtree(folder, ignore_errors=True)
        s = Scene(self.folder, self.quarantine)
        actions = self.stage(s)
        self.exactly_old = state_of(s)
        return s, actions

    def check_old_or_new(self, s):
        found = contents(s.store.parent)
        for name in (self.old.keys() | self.new.keys()) - {"store/SHA256SUMS"}:
            if not name.startswith("row "):
                allowed = (self.old.get(name, "absent"), self.new.get(name, "absent"))
                assert found.get(name, "absent") in allowed, name
        if "store/SHA256SUMS" in self.old:
            known = (self.old["store/SHA256SUMS"] + self.new["store/SHA256SUMS"]).splitlines()
            lines = found["store/SHA256SUMS"].splitlines()
            assert set(lines) <= set(known)
            assert len(lines) >= 2

    def finish_forward(self, s):
        if runs(s.target)[0].state is RunState.INTERRUPTED:
            resume(s.target, s.fetch)
        assert set(outcomes(runs(s.target)[0])) == {"done"}
        assert state_of(s, contents) == self.new
        undo(s.target)
        self.check_undone(s)

    def finish_back(self, s, by_resume=False):
        if runs(s.target)[0].state is not RunState.UNDONE:
            resume(s.target, s.fetch) if by_resume else undo(s.target)
        self.check_undone(s)

    def check_undone(self, s):
        (run,) = runs(s.target)
        assert run.state is RunState.UNDONE
        assert set(outcomes(run)) <= {"undone", "pending"}
        assert state_of(s) == self.exactly_old


@pytest.fixture(autouse=True)
def _without_syncs(monkeypatch):
    """A kill loses nothing that was written. test_sync_order.py holds the syncs."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr("inspector.system.durable._sync_filesystem", lambda _: None)


def kill_repairs(trial, points):
    for point in points:
        s, actions = trial.fresh()
        if not killed_at(point, lambda: s.apply(*actions)):  # noqa: B023
            return point
        trial.check_old_or_new(s)
        if runs(s.target):
            # Both begin with the same recovery, and going forward ends with an undo too.
            (trial.finish_forward if point % 2 else trial.finish_back)(s)
        else:
            assert state_of(s) == trial.exactly_old
    return None


def kill_undos(trial, points):
    for point in points:
        s, actions = trial.fresh()
        s.apply(*actions)
        if not killed_at(point, lambda: undo(s.target)):  # noqa: B023
            return point
        trial.check_old_or_new(s)
        begun = runs(s.target)[0].state is RunState.INTERRUPTED
        trial.finish_back(s, by_resume=begun and point % 2)
    return None


@pytest.mark.slow
@pytest.mark.parametrize("kill", [kill_repairs, kill_undos])
@pytest.mark.parametrize(
    ("stage", "quarantine"),
    [
        *itertools.product([takes, puts, whole_store], ["rename", "other-disk"]),
        (records, "rename"),
        (puts, "no-exchange"),
        (whole_store, "no-exchange"),
    ],
    indirect=["quarantine"],
)
def test_a_kill_at_any_change_to_files_loses_nothing(tmp_path, quarantine, stage, kill):
    points = kill(Trial(tmp_path, quarantine, stage), itertools.count())
    print(f"{points} points")
    assert points > 10


@pytest.mark.slow
@pytest.mark.parametrize("kill", [kill_repairs, kill_undos])
@pytest.mark.parametrize("stage", [rows, wal_rows])
def test_a_kill_at_any_change_to_rows_loses_nothing(tmp_path, stage, kill):
    points = kill(Trial(tmp_path, None, stage), itertools.count())
    print(f"{points} points")
    assert points > 10


@pytest.mark.slow
def test_kills_during_the_recovery_from_a_kill_lose_nothing(tmp_path, quarantine):
    trial, chance = Trial(tmp_path, quarantine, everything), dice(3)
    for _ in range(8):
        s, actions = trial.fresh()
        killed_at(chance.randrange(20, 110), lambda: s.apply(*actions))  # noqa: B023
        for _ in range(3):
            go_on = chance.choice([lambda: undo(s.target), lambda: resume(s.target, s.fetch)])  # noqa: B023
            if runs(s.target)[0].state is RunState.INTERRUPTED:
                killed_at(chance.randrange(3, 40), go_on)
                trial.check_old_or_new(s)
        trial.finish_back(s)


@pytest.mark.parametrize("kill", [kill_repairs, kill_undos])
def test_a_few_kills_lose_nothing(tmp_path, kill):
    assert kill(Trial(tmp_path, None, everything), [25, 40]) is None


def test_the_owners_write_survives_a_kill_before_it_could_be_swapped_back(scene):
    path = scene.write("file", b"bad")
    step = scene.put("file", b"good")

    def repair():
        exchange = moves.exchange
        moves.exchange = lambda *spots: (save(path, b"own"), exchange(*spots), die())
        scene.apply(action(step, guards=[path]))

    in_child(repair)
    assert path.read_bytes() == b"good"
    assert outcomes(resume(scene.target, scene.fetch)) == ["skipped"]
    assert contents(scene.store) == {"file": b"own"}


def test_a_move_that_failed_just_before_a_kill_is_not_taken_for_made(scene):
    path = scene.store / "file"
    step = scene.put("file", b"good")

    def repair():
        announce = ActiveRun.announce
        ActiveRun.announce = lambda *a: (announce(*a), path.write_bytes(b"own"))
        ActiveRun.settle = lambda *_: die()
        scene.apply(action(step, guards=[path]))

    in_child(repair)
    assert outcomes(resume(scene.target, scene.fetch)) == ["skipped"]
    assert contents(scene.store) == {"file": b"own"}


@pytest.fixture
def interrupted(scene):
    scene.write("file", b"bad")
    step = scene.put("file", b"good")

    def repair():
        ActiveRun.announce = lambda *_: die()
        scene.apply(action(step))

    in_child(repair)
    return scene


def test_an_interrupted_run_blocks_repair_and_purge_until_it_is_finished(interrupted):
    s = interrupted
    assert runs(s.target)[0].state is RunState.INTERRUPTED
    for blocked in (lambda: s.apply(action(s.take("file"))), lambda: purge(s.target)):
        with pytest.raises(RepairError, match="--resume"):
            blocked()
    assert resume(s.target, s.fetch).state is RunState.FINISHED
    with pytest.raises(RepairError, match="nothing to resume"):
        resume(s.target, s.fetch)


def test_resume_does_not_download_again_what_it_had(scene):
    actions = action(scene.put("one", b"1111")), action(scene.put("two", b"2222"))

    def repair():
        scene.objects["origin/1"] = None  # the second download ends the process
        with suppress(TypeError):
            scene.apply(*actions)
        die()

    in_child(repair)
    del scene.objects["origin/0"]
    assert outcomes(resume(scene.target, scene.fetch)) == ["done", "done"]
