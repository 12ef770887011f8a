"""The real restic writes the cache, fails on the damage, and works again after the repair."""

import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.stores.backups.real import DAMAGES, Tool
from tests.support.cli import require_tool, until
from tests.support.s3_server import shared_s3
from tests.support.scenes import payload, put, rot, snapshot

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first_backup(tmp_path_factory):
    home = tmp_path_factory.mktemp("restic") / "home"
    places = {"RESTIC_REPOSITORY": home / "repo", "RESTIC_CACHE_DIR": home / "cache"}
    tool = Tool("restic", home, RESTIC_PASSWORD="test", **places)
    tool("init")
    tool("backup", tool.files)
    tool.heals_itself = not re.match(r"restic 0\.1[0-6]\.", tool("version").stdout)
    tool.remember()
    return tool


@pytest.fixture
def restic(first_backup):
    return first_backup.reset()


def cached(restic, kind):
    return next(path for path in (restic.cache / kind).rglob("*") if path.is_file())


def twin(restic, path):
    return next(restic.repository.rglob(path.name))


def key_of(restic, path):
    return str(path.relative_to(restic.cache))


@pytest.mark.parametrize("kind", ["snapshots", "index", "data"])
@pytest.mark.parametrize("cause", DAMAGES)
def test_each_damage_is_found_refetched_and_undone(restic, cli, kind, cause):
    victim, args = cached(restic, kind), (restic.cache, "--origin", restic.repository)
    whole = snapshot(restic.root)
    rot(victim, DAMAGES[cause])
    damaged, repository = snapshot(restic.root), snapshot(restic.repository, times=True)

    found = cli.check(*args, exits=1)
    entry = found.pop(key_of(restic, victim))
    assert (entry["verdict"], entry["cause"]) == ("damaged", cause)
    assert [other["verdict"] for other in found.values()] == ["ok", "ok"]
    cli("repair", *args, "--yes")
    assert snapshot(restic.root) == whole
    cli("undo", restic.cache, "--yes")

    assert snapshot(restic.root) == damaged
    assert snapshot(restic.repository, times=True) == repository


@pytest.mark.parametrize(
    ("kind", "cause", "command"),
    [
        ("index", "truncated", ("ls", "latest")),  # `check` would drop the bad index as it fails
        ("data", "altered", ("check", "--with-cache")),
    ],
)
def test_restic_fails_before_the_repair_and_passes_after_it(restic, cli, kind, cause, command):
    victim = cached(restic, kind)
    rot(victim, DAMAGES[cause])
    if not restic.heals_itself:
        message = restic(*command, exits=1).stderr
        if kind == "index":
            assert victim.name in cli("explain", restic.root, message, exits=1).out

    assert cli.verdicts(restic.cache, exits=1)[key_of(restic, victim)] == "damaged"
    cli("repair", restic.root, "--yes")

    assert not victim.exists()
    restic(*command)
    assert cli.verdicts(restic.cache)[key_of(restic, victim)] == "ok"


def test_an_empty_version_file_no_longer_turns_the_cache_off(restic, cli):
    put(restic.cache / "version", "")
    assert "unable to open cache" in restic("snapshots").stderr

    assert cli.verdicts(restic.cache, exits=1)["version"] == "damaged"
    cli("repair", restic.cache, "--yes")

    assert "unable to open cache" not in restic("snapshots").stderr


def test_no_alarm_while_restic_runs_nor_after_it_is_killed(restic, cli):
    stores = [(restic.root, "--origin", restic.repository), (restic.repository,)]
    shutil.rmtree(restic.cache / "index")
    (restic.cache / "index").mkdir()
    with restic.running("backup", "--stdin") as process:
        for round_ in range(6):
            for args in stores:
                cli("check", *args)
            process.stdin.write(payload(str(round_), 4 << 20))
    for args in stores:
        assert set(cli.verdicts(*args).values()) <= {"ok", "in-flight"}


def test_a_download_that_was_killed_is_found_and_cleared(restic, cli):
    """For a while the repository's index is a pipe, so that its download stalls halfway."""
    index = twin(restic, cached(restic, "index"))
    data = index.read_bytes()
    cached(restic, "index").unlink()
    index.unlink()
    os.mkfifo(index)
    with index.open("r+b", buffering=0) as pipe, restic.running("--no-lock", "ls", "latest"):
        pipe.write(data[:100])
        left = until(lambda: next(restic.cache.rglob("tmp-*"), None))
        assert cli.verdicts(restic.cache)[key_of(restic, left)] == "in-flight"
    index.unlink()
    put(index, data)
    os.utime(left, (time.time() - 3600,) * 2)

    ran = cli("check", restic.cache, "--format", "json")
    assert [(e["key"], e["verdict"]) for e in ran.json["entries"]] == [
        (key_of(restic, left), "partial")
    ]
    assert len(ran.json["windows"]) == 1
    cli("repair", restic.cache, "--yes")

    assert not left.exists()
    restic("check", "--with-cache")


def test_pruned_files_are_expired_and_the_headline_says_to_rescue(restic, cli):
    put(restic.files / "folder0/file", "changed")
    first = cached(restic, "snapshots")
    restic("backup", restic.files)
    restic("--no-cache", "forget", first.name)

    ran = cli("check", restic.cache, "--origin", restic.repository, "--format", "json")

    assert [(e["key"], e["verdict"]) for e in ran.json["entries"]] == [
        (key_of(restic, first), "expired")
    ]
    assert "pruned or lost: run rescue before restic runs again" in ran.json["headline"]


@contextmanager
def served(restic):
    log = restic.home / "rclone.log"
    command = [require_tool("rclone"), "serve", "restic", "--addr", "127.0.0.1:0"]
    command += ["--config", os.devnull, "--cache-objects=false", restic.repository]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            yield (
                "rest:" + until(lambda: re.search(r"http://127.0.0.1:\d+/", log.read_text()), 60)[0]
            )
        finally:
            server.kill()


@contextmanager
def in_a_folder(restic):
    yield str(restic.repository), lambda: snapshot(restic.repository, times=True)


@contextmanager
def behind_rest(restic):
    require_tool("curl")
    with served(restic) as origin:
        yield origin, lambda: snapshot(restic.repository, times=True)


@contextmanager
def in_a_bucket(restic):
    bucket = shared_s3().new_bucket()
    for path in filter(os.path.isfile, restic.repository.rglob("*")):
        bucket.put(f"the repo/{path.relative_to(restic.repository)}", path.read_bytes())
    yield f"{bucket.spec}/the repo", bucket.contents


@pytest.mark.parametrize("placed", [in_a_folder, behind_rest, in_a_bucket])
def test_a_corrupt_repository_is_blamed_and_the_printed_commands_heal_it(restic, cli, placed):
    index, pack, snap = (cached(restic, kind) for kind in ("index", "data", "snapshots"))
    rot(twin(restic, pack))
    twin(restic, index).unlink()
    assert cli.verdicts(restic.repository, exits=1)[key_of(restic, pack)] == "damaged"
    whole = snapshot(restic.root)
    rot(snap)
    with placed(restic) as (origin, contents):
        args, before = (restic.cache, "--origin", origin), contents()

        assert cli.verdicts(*args, exits=1) == {
            key_of(restic, pack): "origin-corrupt",
            key_of(restic, index): "expired",
            key_of(restic, snap): "damaged",
        }
        cli("repair", *args, "--yes", exits=1)
        assert snapshot(restic.root) == whole
        saved = cli("rescue", *args, "--to", "it's saved", "--format", "json").json["objects"]
        assert contents() == before

        if placed is in_a_bucket and not shutil.which("aws"):
            assert [one["put_back"].split()[0] for one in saved] == ["aws", "aws"]
            return  # the AWS command line is no dependency of ours
        restic("-r", origin, "check", exits=1)
        for one in saved:
            subprocess.run(one["put_back"], shell=True, check=True, cwd="/", capture_output=True)
        restic("-r", origin, "check", "--read-data")
        assert set(cli.verdicts(*args).values()) == {"ok"}
