import fcntl
import os
import shutil
import time

import pytest

from inspector.stores.base import StoreOptions
from inspector.stores.huggingface import HuggingFaceStore
from tests.support.http_origin import ScriptedOrigin
from tests.support.hub_cache import (
    COMMIT,
    FILES,
    OLDER,
    WEIGHTS,
    add_local_dir,
    add_repo,
    git_id,
    link,
    publish,
    share,
)
from tests.support.scenes import INCIDENT, flipped, put, rot, sha256

MODEL = "org/net/model.bin"


@pytest.fixture
def hub(tmp_path):
    return tmp_path / "home/hub"


def blob_in(repo):
    return repo / "blobs" / sha256(WEIGHTS)


def dangling(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() and not path.exists()]


def test_what_the_client_leaves_in_a_healthy_cache_is_no_fault(hub, cli):
    add_repo(hub, files=FILES | {"config.json": b"{}"}, commit=OLDER)
    repo = add_repo(hub)
    data = add_repo(hub, "datasets--squad", {"empty.json": b""}, tree=False)
    put(blob := data / "blobs" / git_id(b"text", "sha256"), b"text")
    link(data / "snapshots" / COMMIT / "newer.txt", blob)
    put(repo / "blobs" / git_id(b"no link"), b"no link")
    put(repo / ".no_exist" / COMMIT / "absent.json", b"")
    put(repo / "snapshots" / COMMIT / ".DS_Store", b"\0")
    put(hub / ".locks" / repo.name / f"{sha256(WEIGHTS)}.lock", b"")

    found = cli.check(hub)

    assert all(entry["confirmed"] for entry in found.values())
    assert set(found) == {
        *(f"org/net/{name}" for name in FILES),
        "org/net@01010101/config.json",
        f"org/net/blobs/{git_id(b'no link')}",
        "datasets/squad/empty.json",
        "datasets/squad/newer.txt",
    }


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[:5000], "truncated"),
        (lambda data: bytes(len(data)), "zero-filled"),
        (lambda data: b"<html><title>502 Bad Gateway</title>", "error-page"),
        (flipped, "altered"),
    ],
)
def test_damage_is_found_offline_with_its_cause(hub, cli, change, cause):
    rot(blob_in(add_repo(hub)), change)

    entry = cli.check(hub, exits=1)[MODEL]

    assert (entry["verdict"], entry["cause"]) == ("damaged", cause)


@pytest.mark.parametrize("harm", [rot, os.unlink], ids=["damaged", "missing"])
def test_eviction_takes_every_link_in_every_revision(hub, cli, harm):
    add_repo(hub, files={"copy.bin": WEIGHTS, "model.bin": WEIGHTS}, commit=OLDER)
    harm(blob := blob_in(add_repo(hub)))

    found = cli.verdicts(hub, exits=1)
    plan = cli("repair", hub).out
    cli("repair", hub, "--yes")

    assert {key for key in found if found[key] != "ok"} == {MODEL, "org/net/copy.bin"}
    assert f"hf download --revision {COMMIT} --cache-dir {hub} org/net model.bin" in plan
    assert not blob.exists()
    assert dangling(hub) == []


def test_a_link_to_the_wrong_blob_is_evicted_and_the_blob_stays(hub, cli):
    snapshot = add_repo(hub) / "snapshots" / COMMIT
    (snapshot / "model.bin").unlink()
    link(snapshot / "model.bin", (snapshot / "config.json").resolve())

    assert cli.verdicts(hub, exits=1)[MODEL] == "poisoned"
    cli("repair", hub, "--yes")
    assert not (snapshot / "model.bin").is_symlink()
    assert (snapshot / "config.json").read_bytes() == FILES["config.json"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("refs/main", "", "empty"),
        ("refs/pr/1", COMMIT[:9], "truncated"),
        (f"trees/{COMMIT}.json", '{"format_version": 1, "fi', "truncated"),
    ],
)
def test_a_torn_ref_or_listing_is_found_and_evicted(hub, cli, name, content, cause):
    put(add_repo(hub) / name, content)

    assert cli.check(hub, exits=1)[f"org/net/{name}"]["cause"] == cause
    cli("repair", hub, "--yes")
    assert cli.verdicts(hub)[MODEL] == "ok"


@pytest.mark.parametrize(
    "edit",
    [lambda path: path.write_bytes(flipped(WEIGHTS)), lambda path: rot(path, lambda old: old * 2)],
    ids=["newer", "larger"],
)
def test_weights_that_someone_saved_over_a_blob_are_an_only_copy(hub, cli, edit):
    edit((repo := add_repo(hub)) / "snapshots" / COMMIT / "model.bin")

    assert "only copy" in cli("repair", hub, "--yes", exits=1).out
    assert blob_in(repo).exists()


def test_a_shared_file_is_evicted_from_every_repository_that_links_to_it(hub, cli):
    share(add_repo(hub))
    rot(shared := share(add_repo(hub, "models--org--twin")))

    assert "org/twin/model.bin" in cli("repair", hub, "--match", MODEL).out
    cli("repair", hub, "--yes")
    assert not shared.exists()
    assert dangling(hub) == []


def test_with_no_links_and_no_listing_opaque_bytes_are_unverifiable(hub, cli):
    add_repo(hub, links=False, tree=False)

    assert cli.verdicts(hub, exits=3)[MODEL] == "unverifiable"


def test_unfinished_downloads_are_told_apart(hub, cli):
    blobs = add_repo(hub) / "blobs"
    stopped = put_remains(blobs, ".0a1b2c3d", INCIDENT)
    resumable = put_remains(blobs, "", INCIDENT)
    growing = put_remains(blobs, ".ffffffff", time.time())

    found = cli.verdicts(hub)
    assert "model.bin" in cli("explain", hub, stopped).out
    cli("repair", hub, "--yes")

    verdicts = [found[f"org/net/blobs/{path.name}"] for path in (stopped, resumable, growing)]
    assert verdicts == ["partial", "partial", "in-flight"]
    assert set(blobs.glob("*.incomplete")) == {resumable, growing}


def put_remains(blobs, token, mtime):
    put(path := blobs / f"{sha256(WEIGHTS)}{token}.incomplete", b"half", mtime)
    return path


@pytest.mark.slow
def test_a_blob_is_left_alone_while_the_client_holds_its_lock(hub, cli):
    rot(blob := blob_in(repo := add_repo(hub)))
    put(lock := hub / ".locks" / repo.name / f"{blob.name}.lock", b"")

    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert cli("repair", hub, "--yes", exits=None).code != 0

    assert blob.exists()


def test_the_token_is_never_read(hub, cli):
    put(token := hub.parent / "token", "hf_secret")
    put(hub.parent / "stored_tokens", "hf_secret")
    assert "no hub folder" in cli("check", hub.parent, exits=2).err
    link(add_repo(hub) / "snapshots" / COMMIT / "leak.txt", token)

    found = cli.check(hub.parent, exits=3)

    assert found["org/net/leak.txt"]["path"] is None
    assert set(found) == {f"org/net/{name}" for name in [*FILES, "leak.txt"]}


@pytest.mark.parametrize("witness", ["online", "hub", "copy"])
def test_a_blob_is_refetched_only_when_an_origin_is_asked_for(hub, cli, monkeypatch, witness):
    blob = blob_in(add_repo(hub))
    copy = shutil.copytree(hub, hub.parent / "copy", symlinks=True)
    rot(blob)
    with ScriptedOrigin() as server:
        publish(server)
        monkeypatch.setenv("HF_ENDPOINT", server.url if witness == "online" else "http://x.invalid")
        cli.check(hub, exits=1)
        assert server.asked() == []

        origin = ["--origin", server.url if witness == "hub" else copy]
        cli("repair", hub, *(["--online"] if witness == "online" else origin), "--yes")

    assert blob.read_bytes() == WEIGHTS


def test_in_a_local_dir_an_edit_is_kept_and_a_copy_or_a_removal_is_no_fault(tmp_path, cli):
    folder = add_local_dir(tmp_path / "net")
    (folder / "config.json").write_text('{"layers": 12}')
    (folder / "model.bin").touch()
    (folder / "deep/a b.txt").unlink()

    assert cli.verdicts(folder, exits=1) == {"config.json": "stale", "model.bin": "ok"}
    cli("repair", folder, "--yes", exits=1)
    assert (folder / "config.json").read_text() == '{"layers": 12}'


def test_a_growing_download_rereads_no_snapshot(hub):
    remains = put_remains(add_repo(hub) / "blobs", "", INCIDENT)
    store = HuggingFaceStore(str(hub), StoreOptions())

    reread = store.entries_of(store.part_touched_by(str(remains)))

    assert [entry.path for entry in reread] == [str(remains)]
    assert store.part_touched_by(str(hub / ".locks/models--org--net/x.lock")) is None


def test_a_blob_with_no_link_is_compared_with_a_copy_of_the_cache(tmp_path, hub, cli):
    name = sha256(b"old")
    put(add_repo(hub) / "blobs" / name, b"old")
    put(add_repo(tmp_path / "copy") / "blobs" / name, b"odd")

    found = cli.verdicts(hub, "--origin", "copy", exits=1)

    assert found[f"org/net/blobs/{name}"] == "origin-corrupt"


def test_an_expected_list_that_agrees_with_a_wrong_link_hides_nothing(hub, cli):
    snapshot = add_repo(hub) / "snapshots" / COMMIT
    (snapshot / "model.bin").unlink()
    link(snapshot / "model.bin", (snapshot / "config.json").resolve())
    put("SHA256SUMS", f"{sha256(FILES['config.json'])}  {MODEL}\n")

    report = cli("check", hub, "--expected", "SHA256SUMS", "--format", "json", exits=1).json

    assert [(e["key"], e["verdict"]) for e in report["entries"]] == [(MODEL, "poisoned")]
    assert any(f"was compared for {MODEL}" in warning for warning in report["warnings"])
