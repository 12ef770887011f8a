import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inspector.model.errors import NewerFormatError, RepairError, StoredDataError
from inspector.model.run import RunState
from inspector.repair.apply import apply_plan
from inspector.repair.history import runs
from inspector.repair.plan.plan_file import load_plan, save_plan
from inspector.repair.purge import purge
from inspector.repair.target import RepairTarget
from inspector.repair.undo import undo
from tests.repair.scene import Scene, action, contents, outcomes, snapshot

SAMPLE = Path(__file__).parent / "samples" / "v1"


@pytest.fixture
def repaired(scene):
    for name in ("one", "two"):
        scene.write(name, name.encode() * 10)
        scene.apply(action(scene.take(name)))
    return scene


def journal_of(scene, run_id=2):
    return Path(scene.target.state, "runs", str(run_id), "journal.jsonl")


def test_a_repair_made_in_format_1_can_still_be_undone_and_its_plan_applied(tmp_path):
    root = tmp_path / "root"
    s = Scene(root)
    shutil.copytree(SAMPLE, root, dirs_exist_ok=True)
    for path in (journal_of(s, 1), root / "state/runs/1/plan.json"):
        path.write_text(path.read_text().replace("/ROOT", str(root)))
    s.sql((root / "cache.sql").read_text())
    after = contents(s.store) | {"cache.db": None}, s.rows()

    assert outcomes(undo(RepairTarget(s.target.store, s.target.state))) == ["undone"] * 4
    assert {name: (s.store / name).read_text() for name in "ab"} == {"a": "old a\n", "b": "old b\n"}
    assert list(s.entries()[1]) == ["a", "b", "c"]
    assert s.rows() == [(1, "x", b"\0\1"), (2, "y", b"\2")]

    s.objects = {"origin/0": b"new b\n", "origin/1": b"new y"}
    apply_plan(load_plan(str(root / "state/runs/1/plan.json")), s.target, s.fetch)
    assert (contents(s.store) | {"cache.db": None}, s.rows()) == after


def test_history_lists_runs_oldest_first_and_writes_nothing(repaired):
    before = snapshot(repaired.root)
    history = runs(repaired.target)
    assert [(run.id, run.state, run.quarantine_bytes) for run in history] == [
        (1, RunState.FINISHED, 30), (2, RunState.FINISHED, 30),
    ]  # fmt: skip
    assert snapshot(repaired.root) == before


def test_history_without_a_journal_imports_none_of_the_engine(tmp_path):
    script = f"""if True:
        import sys
        from inspector.repair.history import runs
        from inspector.repair.target import RepairTarget
        assert runs(RepairTarget("/store", {str(tmp_path)!r})) == []
        assert not {{"inspector.repair.journal.file", "sqlite3", "ctypes"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def test_undo_goes_back_one_run_at_a_time(repaired):
    assert [undo(repaired.target).id, undo(repaired.target).id] == [2, 1]
    for run_id, why in ((None, "No repair"), (1, "nothing left"), (3, "no repair 3")):
        with pytest.raises(RepairError, match=why):
            undo(repaired.target, run_id)


def test_purge_frees_the_quarantine_and_keeps_the_history(repaired):
    assert purge(repaired.target, 2) == 30
    assert [os.path.exists(run.quarantine) for run in runs(repaired.target)] == [True, False]
    with pytest.raises(RepairError, match="purged"):
        undo(repaired.target, 2)
    assert purge(repaired.target) == 30
    assert [(run.state, outcomes(run)) for run in runs(repaired.target)] == [
        (RunState.PURGED, ["done"])
    ] * 2


def test_everything_stored_is_private(repaired):
    for name, (_, mode, *_) in snapshot(repaired.target.state).items():
        assert "held/" in name or not mode & 0o077, name


@pytest.mark.parametrize("tail", [b'{"line":"annou', b"\0" * 50, b"\0\0junk\n"])
def test_a_torn_last_line_is_dropped(repaired, tail):
    with journal_of(repaired).open("ab") as journal:
        journal.write(tail)
    assert outcomes(undo(repaired.target)) == ["undone"]
    assert runs(repaired.target)[1].state is RunState.UNDONE


def test_damage_inside_a_journal_is_reported_and_not_guessed_at(repaired):
    path = journal_of(repaired)
    path.write_bytes(path.read_bytes().replace(b'{"line":"announced"', b"\0"))
    with pytest.raises(StoredDataError, match="damaged"):
        undo(repaired.target)


@pytest.mark.parametrize("name", ["runs/2/journal.jsonl", "quarantine/2/quarantine.json"])
@pytest.mark.parametrize("command", [undo, purge])
def test_a_newer_format_is_refused(repaired, name, command):
    path = Path(repaired.target.state, name)
    path.write_text(path.read_text().replace("1", "2", 1))
    before = snapshot(repaired.root)
    with pytest.raises(NewerFormatError):
        command(repaired.target, 2)
    assert snapshot(repaired.root) == before


def test_undo_without_its_quarantine_is_refused(repaired):
    shutil.rmtree(runs(repaired.target)[1].quarantine)
    with pytest.raises(RepairError, match="is gone"):
        undo(repaired.target)
    assert runs(repaired.target)[1].state is RunState.FINISHED


def test_a_saved_plan_is_private_and_comes_back_the_same(scene):
    plan = scene.plan(
        action(scene.put("\udcff é", b"x"), scene.drop_row("\udc80"), locks=[scene.borg_lock()])
    )
    path = scene.root / "plan.json"
    for _ in range(2):
        save_plan(plan, str(path))
    assert load_plan(str(path)) == plan
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert load_plan(str(path)) == plan


def test_saving_a_plan_overwrites_no_other_file(scene):
    path = scene.write("cache.json", b"{}")
    with pytest.raises(StoredDataError, match="not a saved plan"):
        save_plan(scene.plan(), str(path))
    assert path.read_bytes() == b"{}"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 1, "plan": {"kind": 3}}'])
def test_a_file_that_is_no_plan_is_refused(tmp_path, text):
    (tmp_path / "plan").write_text(text)
    with pytest.raises(StoredDataError, match="not a plan"):
        load_plan(str(tmp_path / "plan"))


def test_a_newer_plan_or_another_stores_is_refused(scene):
    (scene.root / "plan").write_text(json.dumps({"format": 2}))
    with pytest.raises(NewerFormatError):
        load_plan(str(scene.root / "plan"))
    with pytest.raises(RepairError, match="was made for"):
        apply_plan(Scene(scene.root / "other").plan(), scene.target, scene.fetch)
