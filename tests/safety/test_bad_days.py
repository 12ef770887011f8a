"""Full, read-only and hanging disks, and origins that fail in the middle of a repair."""

import os
import signal

import pytest

from tests.safety.disks import HangingFile, fill, mount, needs_fuse, small_disk, with_own_mounts
from tests.safety.processes import held, outcomes, run, start, verdicts
from tests.safety.shelves import (
    FAULTY,
    HALF,
    LOST,
    ROTTEN,
    SOUND,
    Shelf,
    hashes_under,
    right,
    temporary_files,
)
from tests.support.cli import until
from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.scenes import sha256

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_waiting")]

FOUND = dict.fromkeys(SOUND, "ok") | {ROTTEN: "damaged", HALF: "poisoned", LOST: "missing"}
APPLY = ("--yes", "--format", "json")


def planned(shelf, *args):
    """The arguments that apply a plan made now."""
    plan = shelf.origin.parent / "plan.json"
    run("repair", *(args or shelf.args), "--save-plan", plan)
    return "repair", shelf.index, "--plan", plan, *APPLY


@pytest.mark.parametrize("full", ["store", "state"])
@with_own_mounts
def test_a_full_disk_is_checked_and_its_repair_refused(tmp_path, state, full):
    disk = small_disk(tmp_path / "disk" if full == "store" else state)
    shelf = Shelf(tmp_path / "disk", origin=tmp_path / "origin")
    before, filler = shelf.exactly(), fill(disk)
    assert verdicts(*shelf.args, exits=1) == FOUND
    refusal = run("repair", *shelf.args, "--yes", exits=2).err
    assert "free space" in refusal
    assert "Nothing was changed" in refusal
    assert shelf.exactly() == before
    filler.unlink()
    run("repair", *shelf.args, "--yes")
    assert shelf.entries() == shelf.repaired()


@pytest.mark.parametrize("full", ["store", "state"])
@pytest.mark.parametrize("form", ["json", "blobs"])
@with_own_mounts
def test_a_disk_that_fills_during_a_repair_loses_nothing(tmp_path, state, full, form):
    disk = small_disk(tmp_path / "disk" if full == "store" else state)
    shelf = Shelf(tmp_path / "disk", form, origin=tmp_path / "origin")
    before, old, new = shelf.exactly(), shelf.entries(), shelf.repaired()
    repair = held("repair", *shelf.args, "--yes", at="after planned")
    filler = fill(disk)
    ran = repair.signal(signal.SIGCONT).wait()
    if full == "state":  # the quarantine lies beside the store, and the journal has its reserve
        assert (ran.code, shelf.entries()) == (0, new)
    else:
        assert ran.code in (1, 2)
        assert "space" in ran.out + ran.err or "full" in ran.out + ran.err
    assert all(entry in (old[key], new[key]) for key, entry in shelf.entries().items())
    filler.unlink()
    run("undo", shelf.index, "--yes", exits=None)
    assert shelf.exactly() == before
    run("repair", *shelf.args, "--yes")
    assert shelf.entries() == new


@with_own_mounts
def test_a_check_goes_on_when_the_state_disk_fills_midway(shelf, state):
    small_disk(state, "600k")
    (shelf.store / "same.bin").write_bytes(b"same")
    lines = "".join(f"{sha256(b'same')}  copies/{n}\n" for n in range(1500))
    (shelf.store / "copies").mkdir()
    for number in range(1500):
        os.link(shelf.store / "same.bin", shelf.store / f"copies/{number}")
    run("check", shelf.index, exits=1)
    assert list(state.glob("stores/*/catalog.db")), "at first the catalog must fit"
    shelf.index.write_text(shelf.index.read_text() + lines)
    counts = run("check", shelf.index, "--format", "json", exits=1).json["counts"]
    assert (counts["ok"], sum(counts.values())) == (1504, 1506)
    assert not list(state.glob("stores/*/catalog.db")), "it never ran out of room"


@pytest.mark.parametrize("form", ["manifest", "blobs"])
@with_own_mounts
def test_a_read_only_store_is_checked_and_its_repair_refused(tmp_path, form):
    shelf = Shelf(tmp_path, form)
    mount("--bind", "-o", "ro", shelf.store, shelf.store)
    assert verdicts(*shelf.args, exits=1)[ROTTEN] == "damaged"
    assert "read-only filesystem" in run("repair", *shelf.args).out
    assert "read-only filesystem" in run("repair", *shelf.args, "--yes", exits=2).err
    assert "No repairs" in run("history", shelf.index).out


def test_a_quarantine_on_another_filesystem_keeps_all_and_gives_it_back(shelf, other_disk):
    (shelf.store / ROTTEN).chmod(0o640)
    before, old = shelf.exactly(), shelf.entries()
    run("repair", *shelf.args, "--quarantine", other_disk, "--yes")
    assert shelf.entries() == shelf.repaired()
    assert {old[ROTTEN][1], old[HALF][1]} <= hashes_under(other_disk)
    run("undo", shelf.index, "--yes")
    assert shelf.exactly() == before
    run("purge", shelf.index, "--yes")
    assert os.listdir(other_disk) == []


@pytest.fixture
def server(shelf, monkeypatch):
    monkeypatch.setattr("inspector.origins.retry.PAUSES", (0,))
    with ScriptedOrigin({key: right(key) for key in shelf.keys}) as origin:
        yield origin


@pytest.mark.parametrize(
    "reply",
    [
        Reply(cut_at=5000, framing="none"),
        Reply(stall_at=5000),
        Reply(body=right("another object")),
        Reply(cut_at=5000),
    ],
    ids=["ends-early", "stalls", "other-bytes", "drops"],
)
def test_a_failed_download_changes_nothing_and_the_rest_go_on(
    shelf, server, state, monkeypatch, reply
):
    apply, old = planned(shelf, shelf.index, "--origin", server.url), shelf.entries()
    server.always(HALF, reply)
    if reply.stall_at:
        monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.3")
    assert outcomes(run(*apply, exits=1)) == dict.fromkeys(FAULTY, "done") | {HALF: "failed"}
    assert shelf.entries() == shelf.repaired() | {HALF: old[HALF]}
    assert temporary_files(shelf.store, state) == []


def test_a_stalled_download_can_be_stopped_and_resumed(shelf, server, monkeypatch):
    apply = planned(shelf, shelf.index, "--origin", server.url)
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "600")
    server.script(HALF, Reply(stall_at=0))
    asked = server.asked().count(HALF)
    repair = start(*apply)
    until(lambda: server.asked().count(HALF) > asked)
    assert outcomes(repair.signal(signal.SIGTERM).wait(1, seconds=20))[HALF] == "pending"
    run("repair", shelf.index, "--origin", server.url, "--resume")
    assert shelf.entries() == shelf.repaired()


@needs_fuse
@with_own_mounts
def test_a_read_that_hangs_is_unverifiable_and_the_check_ends(shelf, tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.5")
    HangingFile(shelf.store / SOUND[0], tmp_path).hang()
    ran = start("check", shelf.index, "--format", "json").wait(1, seconds=20)
    entry = next(entry for entry in ran.json["entries"] if entry["key"] == SOUND[0])
    assert entry["verdict"] in ("unverifiable", "suspect")
    assert "gave nothing for 0.5 seconds" in entry["detail"]
    assert ran.json["counts"]["ok"] == 3


@needs_fuse
@pytest.mark.parametrize("where", ["store", "origin"])
@with_own_mounts
def test_a_read_that_hangs_in_a_repair_fails_that_entry_alone(shelf, tmp_path, monkeypatch, where):
    old, file = shelf.entries(), HangingFile(getattr(shelf, where) / ROTTEN, tmp_path)
    apply = planned(shelf)
    monkeypatch.setenv("CACHE_INSPECTOR_TIMEOUT", "0.5")
    file.hang()
    ran = start(*apply).wait(1, seconds=20)
    assert outcomes(ran) == dict.fromkeys(FAULTY, "done") | {ROTTEN: "failed"}
    assert "gave nothing for 0.5 seconds" in ran.out
    file.uncover()
    assert shelf.entries() == shelf.repaired() | {ROTTEN: old[ROTTEN]}
