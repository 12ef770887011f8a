import os

import pytest

from inspector.model.errors import RepairError
from inspector.model.step import Book, DropRecord, OwnerLock, QuarantineFile
from inspector.repair.bounds import Bounds
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.undo import undo
from tests.repair.scene import When, action, contents, outcomes, snapshot


def refusal(step, target):
    with pytest.raises(RepairError) as caught:
        Bounds(target).path_of(step)
    return caught.value.message


@pytest.fixture
def outside(scene):
    folder = scene.store.parent / "store-outside"
    folder.mkdir()
    (folder / "file").write_bytes(b"precious")
    return folder


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("{store}/../store-outside/file", "plain absolute"),
        ("file", "plain absolute"),
        ("{store}-outside/file", "outside the store"),
        ("{store}/link/file", "symbolic link"),
        ("{store}/link/new/file", "symbolic link"),
        ("{store}/a\0b", "cannot be the name"),
        ("{store}/a\ud800", "cannot be the name"),
        ("{store}/data/mirror/file", "origin"),
        ("{store}/data", "origin"),
        ("{store}/SHA256SUMS", "index"),
        ("{store}/state/runs", "own journal"),
    ],
)
def test_a_step_that_leaves_the_store_is_refused(scene, outside, path, why):
    (scene.store / "link").symlink_to(outside)
    (scene.store / "state").mkdir()
    scene.change_target(
        origins=(str(scene.store / "data/mirror"),), state=str(scene.store / "state")
    )
    step, before = QuarantineFile(path.format(store=scene.store)), snapshot(scene.root)
    assert why in refusal(step, scene.target)
    with pytest.raises(RepairError, match=why):
        scene.apply(action(step))
    assert snapshot(scene.root) == before


def test_an_index_or_a_lock_outside_the_store_is_refused(scene, outside):
    (scene.store / "book").symlink_to(outside / "file")
    step = DropRecord(Book("manifest", str(scene.store / "book"), "lines"), "", "")
    assert "outside" in refusal(step, scene.target)
    for lock in (
        OwnerLock(str(outside / "lock"), "Borg", "folder", "{pid}"),
        OwnerLock(str(scene.store / "lock"), "Borg", "folder", "../{pid}"),
    ):
        with pytest.raises(RepairError):
            scene.apply(action(scene.take("x"), locks=[lock]))


def test_links_that_stay_inside_are_followed_and_a_final_link_is_not(scene, outside):
    scene.write("real/file", b"bad")
    (scene.store / "alias").symlink_to("real")
    (scene.store / "out").symlink_to(outside / "file")
    run = scene.apply(action(scene.take("alias/file")), action(scene.put("out", b"new")))
    assert outcomes(run) == ["done", "done"]
    assert contents(scene.store) == {"real": None, "alias": "real", "out": b"new"}
    assert contents(outside) == {"file": b"precious"}


@pytest.mark.parametrize("moment", ["downloading", "announced", "before-undo"])
def test_a_folder_that_becomes_a_link_redirects_nothing(scene, outside, monkeypatch, moment):
    scene.write("sub/file", b"precious")

    def relink():
        os.rename(scene.store / "sub", scene.store / "moved")
        (scene.store / "sub").symlink_to(outside)

    if moment == "announced":
        announce = ActiveRun.announce
        monkeypatch.setattr(ActiveRun, "announce", lambda *a: (announce(*a), relink()))
    observer = When(relink) if moment == "downloading" else None
    run = scene.apply(action(scene.take("sub/file")), observer=observer)
    if moment == "before-undo":
        (outside / "file").unlink()
        relink()
        assert outcomes(undo(scene.target)) == ["left"]
        assert contents(outside) == {}
    else:
        assert outcomes(run) == ["failed"]
        assert contents(outside) == {"file": b"precious"}
