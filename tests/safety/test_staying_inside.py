"""Whatever a key, a link or a plan says, and whoever runs it, a repair keeps to its store."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.safety.disks import mount, with_own_mounts
from tests.safety.processes import OWNER, Process, dying_at, run, verdicts
from tests.safety.scene import EVICT, FAULTY, HALF, LOST, ROTTEN, SOUND, Scene, right
from tests.support.cli import until
from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.scenes import put, sha256, snapshot

pytestmark = pytest.mark.usefixtures("no_waiting")


@pytest.fixture
def outside(tmp_path):
    put(tmp_path / "outside/precious", b"not the store's")
    return tmp_path / "outside"


@pytest.mark.parametrize("options", [(), EVICT], ids=["refetch", "evict"])
@pytest.mark.parametrize("form", ["manifest", "json"])
def test_no_key_and_no_link_leads_a_repair_outside(tmp_path, outside, form, options):
    scene, before = Scene(tmp_path, form), snapshot(outside, times=True)
    (scene.store / "folder-link").symlink_to(outside)
    (scene.store / "file-link").symlink_to(outside / "precious")
    keys = ["file-link"]
    for name in ("precious", "absent"):
        keys += [f"../outside/{name}", f"deep/../../outside/{name}"]
        keys += [f"{outside}/{name}", f"folder-link/{name}"]
        for folder in ("outside", "folder-link"):
            put(scene.origin / folder / name, b"wanted")
    put(scene.origin / "file-link", b"wanted")
    scene.save(scene.records() | dict.fromkeys(keys, sha256(b"wanted")))
    origin = snapshot(scene.origin, times=True)
    boldly = ("--family", "content", "--all", "--only-copies", "--yes")
    run("repair", *scene.args, *options, *boldly, exits=None)
    assert scene.entries()[ROTTEN] == scene.repaired(evicted=bool(options))[ROTTEN]
    assert snapshot(outside, times=True) == before
    run("undo", scene.index, "--yes")
    assert snapshot(outside, times=True) == before
    assert snapshot(scene.origin, times=True) == origin


@pytest.mark.parametrize(
    "target",
    ["outside/precious", "store/../outside/precious", "store/link/precious", "origin/sound-1.bin"],
)
def test_a_plan_edited_to_leave_the_store_is_refused_whole(scene, tmp_path, outside, target):
    (scene.store / "link").symlink_to(outside)
    plan = tmp_path / "plan.json"
    run("repair", *scene.args, "--save-plan", plan)
    document = json.loads(plan.read_text())
    document["plan"]["actions"][-1]["steps"][0]["path"] = f"{tmp_path}/{target}"
    plan.write_text(json.dumps(document))
    before = snapshot(tmp_path, times=True)
    assert "plan is refused" in run("repair", scene.index, "--plan", plan, "--yes", exits=2).err
    assert snapshot(tmp_path, times=True) == before


def test_a_plan_cannot_bring_a_command_to_run(scene, tmp_path):
    plan, command = tmp_path / "plan.json", f"cmd:touch {tmp_path}/ran {{key}}"
    run("repair", *scene.args, "--save-plan", plan)
    document = json.loads(plan.read_text())
    document["plan"]["origin"] = document["plan"]["actions"][0]["steps"][0]["source"] = command
    plan.write_text(json.dumps(document))
    run(
        "repair",
        scene.index,
        "--plan",
        plan,
        "--yes",
        before=lambda: os.chdir(tmp_path),
        exits=None,
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["json", "sqlite"])
def test_a_symlinked_index_is_repaired_and_stays_a_link(tmp_path, form):
    scene = Scene(tmp_path, form)
    link = scene.store / f"current{scene.index.suffix}"
    link.symlink_to(scene.index.name)
    before = scene.exactly()
    run("repair", link, "--origin", scene.origin, "--yes")
    assert link.is_symlink()
    assert scene.entries() == scene.repaired()
    run("undo", link, "--yes")
    assert scene.exactly() | {link.name: None} == before | {link.name: None}


def test_a_hard_linked_index_is_refused_by_name(scene, outside):
    os.link(scene.index, outside / "snapshot")
    before = scene.exactly()
    assert f"{scene.index} is hard-linked" in run("repair", *scene.args, "--yes", exits=2).err
    assert scene.exactly() == before


@with_own_mounts
def test_a_bind_mounted_index_is_refused_by_name(scene, outside):
    mount("--bind", shutil.copy2(scene.index, outside), scene.index)
    before = scene.exactly()
    assert f"{scene.index} is bind-mounted" in run("repair", *scene.args, "--yes", exits=2).err
    assert scene.exactly() == before


def test_pipes_and_devices_are_never_opened(scene, tmp_path):
    pipes = [scene.store / SOUND[0], scene.origin / SOUND[1], tmp_path / "index.json"]
    for pipe in pipes:
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
    (scene.store / SOUND[2]).unlink()
    (scene.store / SOUND[2]).symlink_to("/dev/zero")

    def report_a_reader(pipe):
        print("waiting")
        os.open(pipe, os.O_WRONLY)  # returns once anyone opens the other end
        print("opened")

    writers = [Process(lambda pipe=pipe: report_a_reader(pipe)) for pipe in pipes]
    until(lambda: all(writer.out for writer in writers))
    found = verdicts(*scene.args, exits=1)
    assert {found[key] for key in SOUND} <= {"unverifiable", "suspect"}
    run("repair", *scene.args, "--all", *EVICT, "--yes", exits=None)
    run("undo", scene.index, "--yes")
    assert stat.S_ISFIFO(pipes[0].lstat().st_mode)
    assert "pipe, socket or device" in run("check", pipes[2], exits=2).err
    assert [writer.out for writer in writers] == ["waiting\n"] * 3


@pytest.mark.parametrize(("form", "killed"), [("json", False), ("sqlite", False), ("blobs", True)])
def test_root_leaves_nothing_that_locks_the_owner_out(open_folder, form, killed):
    scene = Scene(open_folder / "home", form)
    for path in (scene.store, *scene.store.rglob("*")):
        os.chown(path, OWNER, OWNER)
        path.chmod(0o700 if path.is_dir() else 0o600)

    def require_all_the_owners():
        assert {(p.lstat().st_uid, p.lstat().st_gid) for p in scene.store.rglob("*")} == {
            (OWNER,) * 2
        }

    if killed:
        run("repair", *scene.args, "--yes", before=dying_at("after announced"), exits=None)
        run("check", *scene.args, exits=1)
        require_all_the_owners()
    run("repair", *scene.args, "--resume" if killed else "--yes")
    require_all_the_owners()
    Process(lambda: scene.owner_stores("gone/next.bin", b"next"), user=OWNER).wait(0)
    Process(lambda: scene.entries()[LOST] != scene.repaired()[LOST], user=OWNER).wait(0)
    run("undo", scene.index, "--yes")
    require_all_the_owners()


@pytest.mark.slow
@pytest.mark.parametrize("sudo", [False, True], ids=["plain", "sudo"])
def test_the_printed_undo_command_works_as_printed(request, tmp_path, sudo):
    program = Path(sys.executable).with_name("cache-inspector")
    scene, system = Scene(tmp_path / "it's a $tore; é"), os.defpath
    before = scene.exactly()
    during = {"PATH": f"{program.parent}:{system}", "HOME": str(tmp_path / "home")}
    during["PYTHONPATH"] = str(Path(__file__).parents[2])
    after = dict(during)
    if sudo:
        request.getfixturevalue("as_root")
        # What sudo does to a command: PATH is reset, and HOME is not the one of the repair.
        put(tmp_path / "bin/sudo", f'#!/bin/sh\nexec env -i PATH={system} HOME={tmp_path} "$@"\n')
        (tmp_path / "bin/sudo").chmod(0o755)
        during["SUDO_USER"], after["PATH"] = "oncall", f"{tmp_path}/bin:{system}"
    else:
        during["CACHE_INSPECTOR_STATE"] = "../relative state"
    words = [program, "repair", scene.index.name, "--origin", "../origin", "--yes"]
    said = subprocess.check_output(words, cwd=scene.store, env=during, text=True)
    assert scene.entries() == scene.repaired()
    subprocess.run(said.partition("To undo: ")[2], shell=True, cwd="/", env=after, check=True)
    assert scene.exactly() == before


def test_credentials_follow_no_redirect_to_another_server(scene):
    objects = {key: right(key) for key in scene.keys}
    with ScriptedOrigin(objects) as origin, ScriptedOrigin(objects) as other:
        for key in FAULTY:
            origin.always(key, Reply(redirect=other.url_of(key)))
        address = origin.url.replace("//", "//oncall:hunter2@")
        ran = run("repair", scene.index, "--origin", address, "--yes")
    assert scene.entries() == scene.repaired()
    assert all(request.headers["Authorization"] for request in origin.requests)
    assert other.asked("GET").count(HALF) >= 2, "both the check and the repair must go there"
    assert not any(request.headers["Authorization"] for request in other.requests)
    assert "hunter2" not in ran.out + ran.err
