"""What a plan and the history say is what happens."""

import os

import pytest

from inspector.repair.execute import actions
from inspector.workbench.repairs import Repairs
from tests.support.npm_cache import Cacache, tarball
from tests.support.scenes import payload, put, put_json, rot, sha256, snapshot

A, B = payload("a"), payload("b")
AGENT = ("agent/cache.json", "--origin", "backups")
TARBALL = tarball("x")


@pytest.fixture
def poisoned(cli):
    put("backups/a", A)
    put("backups/b", B)
    put_json("agent/cache.json", {"a": sha256(A[:4096]), "b": sha256(B[:4096])})


@pytest.mark.parametrize(
    ("rewritten", "state"), [("", "undone"), ("a", "partly-undone"), ("ab", "not-undone")]
)
def test_history_says_how_much_an_undo_restored(cli, poisoned, rewritten, state):
    cli("repair", *AGENT, "--yes")
    mended = {"a": sha256(A), "b": sha256(B)}
    put_json("agent/cache.json", mended | dict.fromkeys(rewritten, sha256(b"newer")))

    undone = cli("undo", AGENT[0], "--yes", "--format", "json", exits=int(bool(rewritten))).json

    assert undone["state"] == state
    assert state in cli("history", AGENT[0]).out.split()
    if rewritten:
        put_json("agent/cache.json", mended)
        cli("undo", AGENT[0], "--yes")
        assert "undone" in cli("history", AGENT[0]).out.split()


def test_the_plan_counts_the_copy_of_the_index(cli, poisoned):
    size = os.path.getsize("agent/cache.json")

    assert f"{size} bytes to quarantine" in cli("repair", *AGENT).out
    done = cli("repair", *AGENT, "--yes", "--format", "json").json

    assert done["quarantine_bytes"] == done["run"]["quarantine_bytes"] == size


@pytest.fixture
def shared(cli, tmp_path):
    """Two of npm's keys that name one damaged file. Gives the arguments that open it."""
    cache = Cacache(tmp_path / "store")
    for name in ("one", "two"):
        content = cache.fetched(f"https://example.test/{name}.tgz", TARBALL)
    rot(content)
    return "store", "--origin", "mirror"


@pytest.fixture
def fetched(monkeypatch):
    addresses, fetch = [], Repairs._fetch
    monkeypatch.setattr(Repairs, "_fetch", lambda *args: addresses.append(args[1]) or fetch(*args))
    return addresses


@pytest.mark.parametrize("chunk", [1, actions.CHUNK_ACTIONS])
def test_a_file_that_two_records_share_is_fetched_once(cli, shared, fetched, monkeypatch, chunk):
    monkeypatch.setattr(actions, "CHUNK_ACTIONS", chunk)
    put("mirror/one.tgz", TARBALL)
    put("mirror/two.tgz", TARBALL)
    before = snapshot("store")

    done = cli("repair", *shared, "--yes", "--format", "json").json

    assert [entry["now"] for entry in done["entries"]] == ["ok", "ok"]
    assert len(fetched) == 1
    assert done["download_bytes"] == len(TARBALL)
    assert done["quarantine_bytes"] == done["run"]["quarantine_bytes"] == len(TARBALL)
    cli("undo", shared[0], "--yes")
    assert snapshot("store") == before


@pytest.mark.parametrize("kept", ["one", "two"])
def test_evicting_one_record_spares_the_file_that_is_refetched_for_another(cli, shared, kept):
    put(f"mirror/{kept}.tgz", TARBALL)

    cli("repair", *shared, "--yes")

    assert cli.verdicts(*shared) == {f"https://example.test/{kept}.tgz": "ok"}
