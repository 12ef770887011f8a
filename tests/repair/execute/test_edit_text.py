import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from inspector.model.errors import RepairError
from inspector.repair.execute import moves
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.undo import undo
from inspector.system.files import stamp_at
from tests.repair.scene import LONG_AGO, When, action, contents, outcomes, save, sha256, snapshot


def listed(scene):
    return {key: entry.recorded for key, entry in scene.entries()[1].items()}


def owner_records(scene, old, new):
    text = scene.index.read_text().replace(sha256(old).hex, sha256(new).hex)
    save(scene.index, text.encode())


@pytest.mark.parametrize("chunk", [1, 2, 10])
def test_undo_restores_the_index_byte_for_byte(any_scene, monkeypatch, chunk):
    monkeypatch.setattr("inspector.repair.execute.actions.CHUNK_ACTIONS", chunk)
    monkeypatch.setattr("inspector.repair.undo.GROUP_ACTIONS", 2)
    s = any_scene
    s.list_files(a=b"a", b=b"b", c=b"c", d=b"d")
    before = snapshot(s.store)
    run = s.apply(
        action(s.drop("a"), s.take("a"), guards=[s.index]),
        action(s.put("b", b"B"), s.record("b", b"B"), guards=[s.index]),
        action(s.drop("c"), guards=[s.index]),
    )
    assert outcomes(run) == ["done"] * 3
    assert listed(s) == {"b": sha256(b"B"), "d": sha256(b"d")}
    assert s.index.stat().st_mode & 0o777 == 0o640
    undo(s.target)
    assert snapshot(s.store) == before


def test_a_json_index_is_repaired_and_restored(scene):
    scene.index = scene.store / "cache.json"
    scene.change_target(index=str(scene.index))
    records = {name: {"sha256": sha256(name.encode()).hex, "size": 1} for name in "abc"}
    scene.write("cache.json", json.dumps({"files": records}, indent=3).encode())
    before = snapshot(scene.store)
    scene.apply(action(scene.drop("a")), action(scene.record("b", b"BB")))
    assert listed(scene) == {"b": sha256(b"BB"), "c": sha256(b"c")}
    undo(scene.target)
    assert snapshot(scene.store) == before


def test_a_conflict_skips_its_action_and_rolls_back_its_earlier_steps(any_scene):
    s = any_scene
    s.list_files(a=b"a", b=b"b", c=b"c")
    actions = (
        action(s.put("a", b"A"), s.drop("c"), s.record("a", b"A")),
        action(s.put("b", b"B"), s.record("b", b"B")),
    )
    owner_records(s, b"a", b"own")
    before = snapshot(s.store)
    assert outcomes(s.apply(*actions)) == ["skipped", "done"]
    assert listed(s) == {"a": sha256(b"own"), "b": sha256(b"B"), "c": sha256(b"c")}
    assert snapshot(s.store)["a"] == before["a"]
    assert outcomes(undo(s.target)) == ["skipped", "undone"]
    assert snapshot(s.store) == before


def test_undo_goes_by_record_once_the_owner_has_written(scene):
    scene.list_files(a=b"a", b=b"b", c=b"c")
    scene.apply(
        action(scene.drop("a")),
        action(scene.record("b", b"B"), scene.put("b", b"B")),
        action(scene.record("c", b"C")),
    )
    owner_records(scene, b"B", b"own")
    with scene.index.open("a") as index:
        index.write(f"{sha256(b'z').hex}  z\n")
    assert outcomes(undo(scene.target)) == ["undone", "left", "undone"]
    expected = {"a": b"a", "b": b"own", "c": b"c", "z": b"z"}
    assert listed(scene) == {key: sha256(data) for key, data in expected.items()}
    assert (scene.store / "b").read_bytes() == b"B", "an action that is left is left whole"


@pytest.mark.parametrize("conflict", ["repair", "undo"])
def test_a_shared_file_always_agrees_with_the_action_that_stays_made(scene, conflict):
    scene.list_files(a=b"a", b=b"b")
    blob = scene.write("blob", b"bad")
    actions = [action(scene.put("blob", b"good"), scene.record(key, b"good")) for key in "ab"]
    if conflict == "repair":
        owner_records(scene, b"a", b"own")
        assert outcomes(scene.apply(*actions)) == ["skipped", "done"]
        assert blob.read_bytes() == b"good"
        assert outcomes(undo(scene.target)) == ["skipped", "undone"]
        assert blob.read_bytes() == b"bad"
    else:
        scene.apply(*actions)
        text = scene.index.read_text()
        scene.index.write_text(text.replace(sha256(b"good").hex, sha256(b"own").hex, 1))
        assert outcomes(undo(scene.target)) == ["left", "left"]
        assert (blob.read_bytes(), listed(scene)["b"]) == (b"good", sha256(b"good"))


def test_an_index_saved_during_the_rewrite_is_edited_afresh(scene, monkeypatch):
    scene.list_files(a=b"a", b=b"b")
    step, real = scene.drop("a"), moves.exchange

    def owner_comes_first(*spots):
        owner_records(scene, b"b", b"own")
        monkeypatch.setattr(moves, "exchange", real)
        real(*spots)

    monkeypatch.setattr(moves, "exchange", owner_comes_first)
    assert outcomes(scene.apply(action(step))) == ["done"]
    assert listed(scene) == {"b": sha256(b"own")}


@pytest.fixture
def start_writer(scene):
    writers = []

    def start():
        with scene.index.open("a") as index:
            writers.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=index))
        return writers[-1]

    yield start
    for writer in writers:
        writer.communicate()


def test_an_index_that_a_writer_holds_open_is_refused_by_name(scene, start_writer):
    scene.list_files(a=b"a")
    writer = start_writer()
    with pytest.raises(RepairError, match=rf"cat \(pid {writer.pid}.*open for writing"):
        scene.apply(action(scene.drop("a")))


def test_a_writer_that_opens_the_index_after_the_announcement_keeps_its_file(
    scene, start_writer, monkeypatch
):
    scene.list_files(a=b"a", b=b"b")
    step, announce, inode = scene.drop("a"), ActiveRun.announce, scene.index.stat().st_ino
    monkeypatch.setattr(ActiveRun, "announce", lambda *a: (announce(*a), start_writer()))
    monkeypatch.setattr(moves, "exchange", lambda *_: pytest.fail("it was exchanged"))
    monkeypatch.setattr("inspector.repair.execute.edit_text._RETRY_SECONDS", 0)
    assert outcomes(scene.apply(action(step))) == ["failed"]
    assert scene.index.stat().st_ino == inode


def test_a_line_appended_during_the_exchange_is_not_lost(scene, monkeypatch):
    scene.list_files(a=b"a", b=b"b")
    step, real, writers = scene.drop("a"), moves.exchange, []
    line, inode = f"{sha256(b'z').hex}  z", scene.index.stat().st_ino

    def owner_comes_first(*spots):
        monkeypatch.setattr(moves, "exchange", real)
        script = 'exec >> "$0"; sleep 0.1; echo "$1"'
        writers.append(subprocess.Popen(["sh", "-c", script, scene.index, line]))
        while not re.search(rf"BREAKING.*:{inode} ", Path("/proc/locks").read_text()):
            assert writers[0].poll() is None, "no lease held it back"
        real(*spots)

    monkeypatch.setattr(moves, "exchange", owner_comes_first)
    run = scene.apply(action(step))
    writers[0].wait()
    assert outcomes(run) == ["done"]
    assert list(listed(scene)) == ["b", "z"]


def test_a_removed_index_is_not_brought_back(scene, monkeypatch):
    monkeypatch.setattr("inspector.repair.execute.edit_text._RETRY_SECONDS", 0)
    scene.list_files(a=b"a")
    run = scene.apply(action(scene.drop("a")), observer=When(scene.index.unlink))
    assert outcomes(run) == ["skipped"]
    assert contents(scene.store) == {"a": b"a"}


def test_a_symlinked_index_is_followed_and_stays_a_link(scene):
    scene.list_files(a=b"a", b=b"b")
    real = scene.index.rename(scene.store.parent / "real")
    scene.index.symlink_to(real)
    before = snapshot(scene.store.parent)
    assert outcomes(scene.apply(action(scene.drop("a")))) == ["done"]
    assert scene.index.is_symlink()
    assert list(listed(scene)) == ["b"]
    undo(scene.target)
    assert snapshot(scene.store.parent) == before


def test_a_hard_linked_index_is_refused(scene):
    scene.list_files(a=b"a")
    os.link(scene.index, scene.root / "twin")
    with pytest.raises(RepairError, match="hard-linked"):
        scene.apply(action(scene.drop("a")))


def test_the_owners_last_write_is_remembered_across_our_own_rewrites(scene):
    scene.list_files(a=b"a", b=b"b", c=b"c", d=b"d")
    for key in "ab":
        run = scene.apply(action(scene.drop(key)))
        assert (run.listed_before, run.index_stamp) == (LONG_AGO, stamp_at(str(scene.index)))
    run = undo(scene.target, 1)
    assert (run.listed_before, run.index_stamp) == (LONG_AGO, stamp_at(str(scene.index)))
    os.utime(scene.index, (LONG_AGO + 5, LONG_AGO + 5))
    assert scene.apply(action(scene.drop("c"))).listed_before == LONG_AGO + 5
