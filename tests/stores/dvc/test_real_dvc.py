"""The real DVC, poisoned and cured."""

import os
import re
import shutil
import subprocess
import time

import pytest

from inspector.model.verdict import FAULTS
from tests.support.dvc import RealProject, md5, object_name, rows_of
from tests.support.scenes import payload, put, rot, snapshot

pytestmark = pytest.mark.slow

MODEL = payload("model", 300_000)
FILES = {"model.bin": MODEL, "data/a.bin": payload("a"), "data/deep/é b.txt": b"one\r\ntwo\r\n"}


@pytest.fixture
def dvc(tmp_path, monkeypatch):
    project = RealProject(tmp_path, monkeypatch)
    for name, data in FILES.items():
        put(project.root / name, data)
    project("add", "model.bin", "data")
    project("push")
    return project


def follow_advice(ran):
    commands = re.findall(r"dvc --cd .*", ran.out)
    for command in commands:
        subprocess.run(command, shell=True, check=True, capture_output=True)
    return commands


def faults(verdicts):
    return {key for key, verdict in verdicts.items() if verdict in FAULTS}


def test_the_three_step_poisoning_is_found_and_cured_all_the_way(dvc, cli):
    model, check = dvc.root / "model.bin", (dvc.root, "--origin", dvc.remote)
    healthy = cli.verdicts(*check)
    assert healthy == dict.fromkeys(
        [*FILES, *(f"{n} (working file)" for n in FILES), "data/"], "ok"
    )
    held = dvc.cache / object_name(md5(MODEL))
    rot(held, lambda data: data[:100_000])
    model.unlink()
    dvc("checkout")
    assert "up to date" in dvc("status").stdout
    dvc("checkout", "--force", "model.bin")
    assert model.read_bytes() != MODEL
    before = snapshot(dvc.cache), rows_of(dvc.database)
    untouched = [snapshot(folder, times=True) for folder in (dvc.root, dvc.site, dvc.remote)]

    found = cli.check(*check, exits=1)
    assert {key: e["cause"] for key, e in found.items() if e["verdict"] != "ok"} == {
        "model.bin": "truncated",
        "model.bin (working file)": "truncated",
    }
    assert [
        snapshot(folder, times=True) for folder in (dvc.root, dvc.site, dvc.remote)
    ] == untouched
    cli("repair", *check, "--yes")
    cli("undo", dvc.root, "--yes")
    assert (snapshot(dvc.cache), rows_of(dvc.database)) == before

    advice = follow_advice(cli("repair", *check, "--yes"))

    assert advice == [f"dvc --cd {dvc.root} checkout --force model.bin"]
    assert model.read_bytes() == MODEL
    assert held.stat().st_mode & 0o777 == 0o444
    assert cli.verdicts(*check) == healthy
    assert snapshot(dvc.remote, times=True) == untouched[2]


def test_the_advice_after_an_eviction_spares_the_edits_beside_the_file(dvc, cli):
    rot(dvc.cache / object_name(md5(FILES["data/a.bin"])), lambda _: b"")
    (dvc.root / "data/a.bin").unlink()
    dvc("checkout")
    edits = {name: put(dvc.root / name, "mine") for name in ("data/deep/é b.txt", "data/new")}

    follow_advice(cli("repair", dvc.root, "--evict-only", "--only-copies", "--yes"))

    for name, data in (FILES | edits).items():
        assert (dvc.root / name).read_bytes() == data


def test_a_damaged_listing_is_cured_though_dvc_has_read_it(dvc, cli):
    (listing,) = dvc.cache.rglob("*.dir")
    rot(listing, lambda data: data.replace(b"a.bin", b"c.bin"))
    shutil.rmtree(dvc.root / "data")
    shutil.rmtree(dvc.database.parents[2] / "index")  # as in a fresh clone
    dvc("checkout")
    assert not (dvc.root / "data/a.bin").exists()

    assert faults(cli.verdicts(dvc.root, exits=1)) == {"data/"}
    cli("repair", dvc.root, "--online", "--yes")
    dvc("checkout")

    assert (dvc.root / "data/a.bin").read_bytes() == FILES["data/a.bin"]


def test_a_project_shows_no_fault_while_dvc_runs_or_after_an_edit(tmp_path, monkeypatch, cli):
    dvc = RealProject(tmp_path, monkeypatch)
    for number in range(60):
        put(dvc.root / f"data/{number}", payload(number, 50_000))
    work = "dvc add data && dvc push && rm -rf data .dvc/cache && dvc pull"
    with subprocess.Popen(work, shell=True, cwd=dvc.root, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            assert not faults(cli.verdicts(dvc.root, exits=None))
            time.sleep(0.05)
    assert running.returncode == 0
    assert list(cli.verdicts(dvc.root).values()) == ["ok"] * 121

    os.unlink(dvc.root / "data/7")
    put(dvc.root / "data/7", "edited")

    assert cli.verdicts(dvc.root)["data/7 (working file)"] == "expired"


def test_the_old_hash_is_made_as_dvc_makes_it(tmp_path, monkeypatch, cli):
    dvc = RealProject(tmp_path, monkeypatch)
    lines = b"x" * ((1 << 20) - 1) + b"\r\n" + b"line\r\n" * 1000
    files = {"text": lines, "mixed": bytes(1 << 20) + lines, "binary": b"\0\r\n" * 99}
    for name, data in files.items():
        put(dvc.root / name, data)
    python = os.path.join(os.path.dirname(os.path.realpath(dvc.program)), "python")
    code = (
        "import sys; from dvc_data.hashfile.hash import file_md5\n"
        "for name in sys.argv[1:]: print(file_md5(name, name='md5-dos2unix'))"
    )
    digests = subprocess.check_output([python, "-c", code, *files], text=True, cwd=dvc.root).split()
    for (name, data), digest in zip(files.items(), digests, strict=True):
        put(dvc.root / f"{name}.dvc", f"outs:\n- md5: {digest}\n  path: {name}\n")
        put(dvc.cache / object_name(digest, legacy=True), data)
    dvc("status")

    assert cli.verdicts(dvc.root) == {
        name + suffix: "ok" for name in files for suffix in ("", " (working file)")
    }


@pytest.mark.parametrize("link", ["hardlink", "symlink"])
def test_a_working_file_that_is_a_link_is_cured_too(tmp_path, monkeypatch, cli, link):
    dvc = RealProject(tmp_path, monkeypatch)
    put(dvc.root / ".dvc/config.local", f"[cache]\ntype = {link}\n")
    put(dvc.root / "model.bin", MODEL)
    dvc("add", "model.bin")
    put(dvc.remote / object_name(md5(MODEL)), MODEL)
    assert cli.verdicts(dvc.root) == {"model.bin": "ok", "model.bin (working file)": "ok"}
    rot(dvc.cache / object_name(md5(MODEL)))

    follow_advice(cli("repair", dvc.root, "--online", "--yes"))

    assert (dvc.root / "model.bin").read_bytes() == MODEL
