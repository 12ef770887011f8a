"""The real Borg writes the cache, fails on the damage, and works again after the repair."""

import shlex
import subprocess

import pytest

from tests.stores.backups.real import DAMAGES, Tool
from tests.support.cli import until
from tests.support.scenes import payload, rot, snapshot

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def first_backup(tmp_path_factory):
    home = tmp_path_factory.mktemp("borg") / "home"
    places = {"BORG_REPO": home / "repo", "BORG_CACHE_DIR": home / "cache", "BORG_BASE_DIR": home}
    tool = Tool("borg", home, BORG_PASSPHRASE="test", **places)
    tool("init", "--encryption", "repokey")
    # Another client writes first, so that this cache is synchronised and gets an archive index.
    tool("create", "::theirs", tool.files, BORG_CACHE_DIR=home / "their-cache")
    tool("create", "::ours", tool.files)
    tool.heals_itself = not tool("--version").stdout.split()[1].startswith(("1.1.", "1.2."))
    tool.remember()
    return tool


@pytest.fixture
def borg(first_backup):
    return first_backup.reset()


def outside_the_cache(borg):
    return [snapshot(place, times=True) for place in (borg.repository, borg.home / ".config")]


def kill_a_backup(borg):
    with borg.running("create", "--compression", "none", "::killed", "-") as process:
        process.stdin.write(payload("killed", 12 << 20))
        until((borg.cache / "txn.active").exists)


def test_a_healthy_cache_and_repository_raise_no_alarm(borg, cli):
    found = cli.check(borg.cache, "--origin", borg.repository)

    assert {key.partition("/")[0] for key in found} == {"chunks", "files", "chunks.archive.d"}
    assert all(entry["confirmed"] for entry in found.values())
    assert all(entry["confirmed"] for entry in cli.check(borg.repository).values())


def test_a_cache_that_lost_both_its_config_and_its_index_is_still_known(borg, cli):
    for name in ("config", "chunks"):
        rot(borg.cache / name, DAMAGES["empty"])

    assert cli.verdicts(borg.cache, exits=1)["config"] == "damaged"


@pytest.mark.parametrize(
    ("name", "cause"), [*(("chunks", cause) for cause in DAMAGES), ("config", "empty")]
)
def test_borg_fails_before_the_repair_and_passes_after_it(borg, cli, name, cause):
    cache = borg.cache
    rot(cache / name, DAMAGES[cause])
    if not borg.heals_itself:
        borg("info", exits=2)
    untouched = outside_the_cache(borg)

    entry = cli.check(cache, exits=1)[name]
    assert (entry["verdict"], entry["cause"]) == ("damaged", cause)
    ran = cli("repair", cache, "--yes")

    assert (cache.exists(), outside_the_cache(borg)) == (False, untouched)
    command = next(line for line in ran.out.splitlines() if "borg info" in line)
    command = command[command.index("BORG_CACHE_DIR") :].replace("REPOSITORY", "::")
    command = command.replace("borg info", f"{shlex.quote(borg.program)} info")
    subprocess.run(command, shell=True, check=True, env=borg.environment, capture_output=True)
    assert cli.verdicts(cache)["chunks"] == "ok"


@pytest.mark.parametrize("cause", DAMAGES)
def test_only_the_damaged_files_are_evicted_and_undo_restores_them(borg, cli, cause):
    compact = next(borg.cache.rglob("*.compact"))
    for victim in (borg.cache / "files", compact):
        rot(victim, DAMAGES[cause])
    before = snapshot(borg.root)

    cli("repair", borg.cache, "--yes")
    gone = {path.rpartition("/")[2] for path in before.keys() - snapshot(borg.root).keys()}
    cli("undo", borg.cache, "--yes")

    assert gone == {"files", compact.name, f"{compact.name}.integrity"}
    assert snapshot(borg.root) == before


def test_a_running_backup_raises_no_alarm_and_keeps_a_repair_out(borg, cli):
    with borg.running("create", "--compression", "none", "::running", "-") as process:
        process.stdin.write(payload("running", 12 << 20))
        until((borg.cache / "txn.active").exists)
        for store in (borg.cache, borg.repository):
            assert cli("check", store, "--format", "json").json["windows"] == []
        rot(borg.cache / "chunks")

        assert cli.verdicts(borg.cache, exits=3)["chunks"] == "in-flight"
        cli("repair", borg.cache, "--all", "--evict-only", "--yes", exits=None)

        assert (borg.cache / "files").exists()
        process.stdin.close()
        assert process.wait() == 0
    assert set(cli.verdicts(borg.cache).values()) == {"ok"}


def test_a_killed_backup_opens_a_window_and_its_good_transaction_is_no_fault(borg, cli):
    kill_a_backup(borg)
    rot(borg.cache / "chunks", DAMAGES["empty"])

    ran = cli("check", borg.cache, "--all", "--format", "json")

    assert "txn.active/chunks" in {entry["key"] for entry in ran.json["entries"]}
    assert "left its lock" in ran.json["windows"][0]["reason"]
    assert set(cli.verdicts(borg.repository).values()) == {"ok", "in-flight"}
    borg("info")
    assert cli.verdicts(borg.cache)["chunks"] == "ok"


@pytest.mark.parametrize("live_too", [False, True])
def test_a_cut_transaction_is_evicted_before_it_destroys_the_live_files(borg, cli, live_too):
    kill_a_backup(borg)
    cache = borg.cache
    for name in ["txn.active/chunks", *["chunks"] * live_too]:
        rot(cache / name, DAMAGES["truncated"])

    assert cli.verdicts(cache, exits=1)["txn.active/chunks"] == "damaged"
    cli("repair", cache, "--yes")

    assert (cache.exists(), (cache / "txn.active").exists()) == (not live_too, False)
    borg("info")


def test_a_copy_of_the_repository_is_the_wrong_source(borg, cli):
    copy = borg.repository.rename(borg.home / "restored")

    assert set(cli.verdicts(borg.cache, "--origin", copy, exits=1).values()) == {"wrong-source"}
    assert "previously located" in borg("info", copy, exits=None).stderr


@pytest.mark.parametrize("cause", [*DAMAGES, None])
def test_damage_to_a_segment_is_found_as_borg_itself_finds_it(borg, cli, cause):
    victim = max(borg.repository.glob("data/*/*"), key=lambda path: path.stat().st_size)
    rot(victim, DAMAGES[cause]) if cause else victim.unlink()
    before = snapshot(borg.repository, times=True)

    ran = cli("check", borg.repository, "--format", "json", exits=1)
    cli("repair", borg.repository, "--yes", exits=1)

    assert [(e["key"], e["verdict"], e["cause"]) for e in ran.json["entries"]] == [
        (str(victim.relative_to(borg.repository)), "damaged" if cause else "missing", cause)
    ]
    assert snapshot(borg.repository, times=True) == before
    assert borg("check", "--repository-only", exits=None).returncode


def test_a_compacted_repository_raises_no_alarm(borg, cli):
    borg("delete", "::theirs")
    borg("compact", "--threshold", "0")

    assert set(cli.verdicts(borg.repository).values()) == {"ok"}
    assert set(cli.verdicts(borg.cache).values()) == {"ok"}
