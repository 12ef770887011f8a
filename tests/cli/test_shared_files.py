"""A file that several entries share is repaired once, and never at one entry's cost."""

import pytest

from inspector.repair.execute import actions
from tests.repair.killing import die, in_child
from tests.support.hub_cache import COMMIT, WEIGHTS, add_repo, share
from tests.support.npm_cache import Cacache, tarball
from tests.support.scenes import flipped, put, rot, sha256, snapshot

TARBALL = tarball("x")
MIRRORED = ("store", "--origin", "mirror")
EVICT = ("--all", "--evict-only", "--only-copies", "--yes")


@pytest.fixture
def content(cli, tmp_path):
    cache = Cacache(tmp_path / "store")
    for name in ("one", "two"):
        put(f"mirror/{name}.tgz", TARBALL)
        content = cache.fetched(f"https://example.test/{name}.tgz", TARBALL)
    return content


@pytest.mark.parametrize("expected", [False, True])
def test_the_last_good_copy_outlasts_another_entrys_eviction(cli, content, expected):
    put("mirror/two.tgz", flipped(TARBALL))
    put("SHA256SUMS", f"{sha256(TARBALL)}  two.tgz\n")
    store = (*MIRRORED, *["--expected", "SHA256SUMS"] * expected)

    cli("repair", *store, "--match", "*one.tgz", *EVICT, exits=1)

    assert content.read_bytes() == TARBALL
    assert list(cli.check(*store, exits=1)) == ["https://example.test/two.tgz"]


def test_a_resumed_repair_does_not_fetch_what_is_in_place(cli, content, tmp_path, monkeypatch):
    rot(content)
    before = snapshot("store")
    monkeypatch.setattr(actions, "CHUNK_ACTIONS", 1)
    commit = actions.Forward._commit

    def killed_after_one_entry():
        actions.Forward._commit = lambda *args: (commit(*args), die())
        cli("repair", *MIRRORED, "--yes")

    assert in_child(killed_after_one_entry) < 0
    (tmp_path / "mirror").rename("gone")
    done = cli("repair", "store", "--resume", "--format", "json").json

    assert [entry["outcome"] for entry in done["entries"]] == ["done", "done"]
    cli("undo", "store", "--yes")
    assert snapshot("store") == before


def test_a_spared_blob_keeps_the_links_of_other_entries(cli, tmp_path):
    add_repo(tmp_path / "hub", files={"model.bin": WEIGHTS, "copy.bin": WEIGHTS})
    before = snapshot("hub")

    assert "org/net/copy.bin" in cli("repair", "hub", "--match", "model.bin", *EVICT).out
    assert snapshot("hub") == before


def test_one_repository_is_evicted_from_a_file_that_repositories_share(cli, tmp_path):
    for name in ("net", "fork"):
        share(add_repo(tmp_path / "hub", f"models--org--{name}", {"model.bin": WEIGHTS}))

    cli("repair", "hub", "--match", "org/fork/model.bin", *EVICT)

    assert not (tmp_path / f"hub/models--org--fork/snapshots/{COMMIT}/model.bin").is_symlink()
    assert cli.verdicts("hub")["org/net/model.bin"] == "ok"
