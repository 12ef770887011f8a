"""A purge that is cut short can be finished, and leaves no repair that only seems undoable."""

import os
import signal
from pathlib import Path

import pytest

from tests.safety.calls import intercepted, require_interception
from tests.safety.disks import fill, small_disk, with_own_mounts
from tests.safety.processes import run
from tests.safety.scene import Scene

pytestmark = pytest.mark.usefixtures("no_waiting")


def cut_short(scene, state, how):
    """Purge, until it comes to the second file in quarantine."""
    seen = []

    def visit(call):
        seen.extend([call] * ("/held/" in call.path))
        return how if len(seen) > 1 else None

    return intercepted(("purge", scene.index, "--yes"), [state], visit)


def quarantined(state):
    return [path for path in Path(state).rglob("held/*") if path.is_file()]


@pytest.mark.parametrize(("how", "exits"), [("kill", -signal.SIGKILL), ("fail", 2)])
def test_a_purge_that_is_cut_short_is_reported_and_can_be_finished(cli, scene, state, how, exits):
    require_interception()
    cli("repair", *scene.args, "--yes")
    assert cut_short(scene, state, how).code == exits
    left = sum(path.stat().st_size for path in quarantined(state))
    assert left

    assert "purge of repair 1 is unfinished" in cli("history", scene.index).out
    assert "was purged" in cli("undo", scene.index, 1, "--yes", exits=2).err
    assert "The quarantine holds" in cli("purge", scene.index).out
    assert cli("purge", scene.index, "--yes", "--format", "json").json["freed_bytes"] == left

    assert quarantined(state) == []
    assert "unfinished" not in cli("history", scene.index).out
    assert "The quarantine is empty" in cli("purge", scene.index, "--yes").out


@with_own_mounts
def test_a_purge_killed_on_a_full_disk_leaves_nothing_to_undo(tmp_path):
    require_interception()
    scene = Scene(small_disk(tmp_path / "disk"))
    os.environ["CACHE_INSPECTOR_STATE"] = str(state := scene.folder / "state")
    run("repair", *scene.args, "--yes")
    (journal,) = state.glob("stores/*/runs/1/journal.jsonl")
    lines = journal.read_bytes()
    journal.write_bytes(b" " * (-len(lines) % 4096) + lines)  # so one more line needs a new page
    fill(scene.folder)

    assert cut_short(scene, state, "kill").code == -signal.SIGKILL

    assert "was purged" in run("undo", scene.index, 1, "--yes", exits=2).err
    run("purge", scene.index, "--yes")
    assert quarantined(state) == []


def test_a_quarantine_that_was_away_during_its_purge_can_still_be_emptied(cli, scene, tmp_path):
    disk = tmp_path / "disk"
    cli("repair", *scene.args, "--yes", "--quarantine", disk)
    disk.rename(tmp_path / "away")
    cli("purge", scene.index, "--yes")
    (tmp_path / "away").rename(disk)

    cli("purge", scene.index, "--yes")

    assert os.listdir(disk) == []
