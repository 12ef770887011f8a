"""Each verdict and cause of the design, from real files."""

import gzip
import hashlib
import os
import subprocess
import sys
import zlib

import blake3
import pytest

from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.scenes import (
    HOUR,
    INCIDENT,
    LATER,
    LONG_AGO,
    flipped,
    payload,
    put,
    put_json,
    sha256,
)
from tests.triage.caches import AGENT, COPY, GOOD, PAGE, download_cache, found, manifest, zipped


@pytest.mark.parametrize(
    ("cut", "size", "options"),
    [
        (40_960, None, ()),
        (12_345, None, ()),
        (200_001, 200_001, ()),
        (8192, len(GOOD), ()),
        (70_001, None, ("--deep",)),
    ],
)
def test_a_prefix_is_proved(cli, cut, size, options):
    put("backups/a", GOOD)
    put_json("agent/cache.json", {"a": {"sha256": sha256(GOOD[:cut]), "size": size}})

    entry = cli.check(*AGENT, *options, exits=1)["a"]

    assert (*found(entry), entry["prefix_bytes"]) == ("poisoned", "partial-download", cut)


def test_the_proof_is_a_plain_sentence(cli):
    put("backups/a", GOOD)
    put_json("agent/cache.json", {"a": sha256(GOOD[:40_960])})

    assert (
        "recorded hash is that of the first 40 KiB of 293 KiB" in cli("check", *AGENT, exits=1).out
    )


def test_a_crc_is_never_searched_for(cli):
    put("backups/a", GOOD)
    put_json("agent/cache.json", {"a": {"crc32": f"{zlib.crc32(GOOD[:4096]):08x}"}})

    assert cli.verdicts(*AGENT, exits=1) == {"a": "mismatch"}


@pytest.mark.parametrize(
    ("hashed", "cause"), [(b"", "empty"), (bytes(len(GOOD)), "zero-filled")], ids=["empty", "zeros"]
)
def test_the_hash_of_nothing_or_of_zeros_is_poison(cli, hashed, cause):
    put("backups/a", GOOD)
    put_json("agent/cache.json", {"a": {"sha256": sha256(hashed)}})

    assert found(cli.check(*AGENT, exits=1)["a"]) == ("poisoned", cause)


DAMAGE = {
    "truncated": GOOD[:1000],
    "empty": b"",
    "overlong": GOOD + b"more",
    "zero-filled": GOOD[:8192] + bytes(4096) + GOOD[12288:],
    "error-page": PAGE,
    "swapped": payload("other"),
    "altered": flipped(GOOD),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_with_an_origin_that_agrees_with_the_record_the_bytes_are_damaged(cli, cause):
    files = {"a.iso": GOOD, "b.iso": payload("other")}
    for name, data in files.items():
        put(f"mirror/{name}", data)
        put(f"copy/{name}", data)
    manifest(**files)
    put("copy/a.iso", DAMAGE[cause])

    entry = cli.check(*COPY, exits=1)["a.iso"]

    assert found(entry) == ("damaged", cause)
    assert (entry["window"] is not None) == (cause not in ("overlong", "error-page", "altered"))
    assert ("b.iso" in entry["detail"]) == (cause == "swapped")


def test_with_no_witness_a_difference_is_a_mismatch_or_if_later_stale(cli):
    put("copy/rotten", flipped(GOOD))
    put("copy/edited", flipped(GOOD), LATER + HOUR)
    put("copy/grown", GOOD + b"more", LATER + HOUR)
    put("copy/fine", b"fine")
    manifest(rotten=GOOD, edited=GOOD, gone=GOOD, fine=b"fine", grown=GOOD[:4096])

    entries = cli.check("copy/SHA256SUMS", exits=1)

    assert {key: entry["verdict"] for key, entry in entries.items()} == {
        "rotten": "mismatch",
        "edited": "stale",
        "grown": "stale",
        "gone": "missing",
        "fine": "ok",
    }
    assert entries["grown"]["prefix_bytes"] == 4096
    assert not entries["fine"]["confirmed"]


def test_our_own_repair_does_not_make_a_stale_record_look_poisoned(cli):
    put("backups/cut", GOOD)
    put("backups/grown", GOOD, LATER + HOUR)
    put_json("agent/cache.json", {"cut": sha256(GOOD[:4096]), "grown": sha256(GOOD[:8192])})

    cli("repair", *AGENT, "--yes", exits=1)

    assert cli.verdicts(*AGENT, exits=1) == {"cut": "ok", "grown": "stale"}


@pytest.mark.parametrize(("etag", "verdict"), [('"old"', "stale"), ('"new"', "poisoned")])
def test_an_etag_says_whether_the_object_changed(cli, etag, verdict):
    put_json("agent/cache.json", {"a": {"sha256": sha256(GOOD[:4096]), "etag": etag}})
    with ScriptedOrigin({"a": GOOD}, default=Reply(headers={"ETag": '"new"'})) as origin:
        assert cli.verdicts("agent/cache.json", "--origin", origin.url, exits=1) == {"a": verdict}


def test_expected_in_another_algorithm_settles_who_is_wrong(cli):
    put("backups/rotten", flipped(GOOD))
    put("backups/misrecorded", GOOD)
    put_json("agent/cache.json", {"rotten": sha256(GOOD), "misrecorded": sha256(b"x")})
    md5 = hashlib.md5(GOOD).hexdigest()
    put("MD5SUMS", f"{md5}  backups/rotten\n{md5}  backups/misrecorded\n")

    assert cli.verdicts(*AGENT, "--expected", "MD5SUMS", exits=1) == {
        "rotten": "origin-corrupt",
        "misrecorded": "poisoned",
    }


def test_a_good_cache_does_not_hide_a_corrupt_origin(cli):
    put("copy/a", GOOD)
    put("mirror/a", flipped(GOOD))
    manifest(a=GOOD)
    put("trusted.sha256", f"{sha256(GOOD)}  a\n")

    assert cli.verdicts(*COPY, exits=1) == {"a": "mismatch"}
    ran = cli("check", *COPY, "--expected", "trusted.sha256", exits=1)
    assert "The cache is right; the origin is corrupt" in ran.out


def test_an_expected_file_that_names_nothing_is_pointed_out(cli):
    put("copy/a", GOOD)
    manifest(a=GOOD)
    put("other.sha256", f"{sha256(GOOD)}  elsewhere\n")

    assert "settled nothing" in cli("check", "copy/SHA256SUMS", "--expected", "other.sha256").out


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.zip", zipped(GOOD)[:50_000], "truncated"),
        ("a.gz", gzip.compress(GOOD)[:50_000], "truncated"),
        ("a.tar.gz", PAGE, "error-page"),
    ],
    ids=["zip", "gzip", "page"],
)
def test_a_broken_download_under_its_own_hash_is_poison(cli, name, data, cause):
    download_cache(name, data)

    assert found(cli.check("cache/index.json", exits=1)[name]) == ("poisoned", cause)


def test_a_manifests_archives_are_opened_only_in_a_window_or_with_deep(cli):
    cut, whole = gzip.compress(GOOD)[:50_000], gzip.compress(GOOD)
    put("copy/cut.gz", cut, INCIDENT)
    put("copy/whole.gz", whole, INCIDENT)
    put("copy/opaque", GOOD, INCIDENT)
    manifest(**{"cut.gz": cut, "whole.gz": whole, "opaque": GOOD})

    assert set(cli.verdicts("copy/SHA256SUMS").values()) == {"ok"}
    in_window = {"cut.gz": "poisoned", "whole.gz": "ok", "opaque": "suspect"}
    assert cli.verdicts("copy/SHA256SUMS", "--deep", exits=1) == in_window
    assert cli.verdicts("copy/SHA256SUMS", exits=1) == in_window


def test_a_window_found_midway_has_its_archives_opened_too(cli):
    whole = gzip.compress(GOOD)
    put("copy/whole.gz", whole, INCIDENT)
    put("copy/emptied", b"", INCIDENT)
    manifest(**{"whole.gz": whole, "emptied": GOOD})

    entry = cli.check("copy/SHA256SUMS", exits=1)["whole.gz"]

    assert (entry["verdict"], entry["window"], entry["confirmed"]) == ("ok", 1, True)


def test_remains_are_partial_once_abandoned(cli):
    download_cache("a", GOOD)
    put("cache/old.part", b"half", LONG_AGO)
    with open("cache/new.part", "wb") as file:
        file.write(b"half")

    assert cli.verdicts("cache/index.json") == {
        "a": "ok",
        "old.part": "partial",
        "new.part": "in-flight",
    }


def test_a_file_that_is_open_for_writing_is_in_flight(cli):
    put("copy/a", GOOD[:1000])
    manifest(a=GOOD)
    with open("copy/a", "ab") as file:
        writer = subprocess.Popen(
            [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, stdout=file
        )
    try:
        entry = cli.check("copy/SHA256SUMS", exits=3)["a"]
    finally:
        writer.communicate(b"\n")

    assert entry["verdict"] == "in-flight"
    assert f"pid {writer.pid}" in entry["detail"]
    assert cli.verdicts("copy/SHA256SUMS", exits=1) == {"a": "mismatch"}


@pytest.mark.parametrize(
    "replies",
    [
        [Reply(cut_at=4096)] * 3,
        [Reply(framing="none")],
        [Reply(body=PAGE)],
        [Reply(body=b"one"), Reply(body=b"two")],
        [403],
    ],
    ids=["cut", "unframed", "error page", "different each time", "denied"],
)
def test_an_origin_that_cannot_be_trusted_proves_nothing(cli, replies):
    put_json("agent/cache.json", {"a.iso": {"sha256": sha256(GOOD)}})
    with ScriptedOrigin({"a.iso": GOOD}) as origin:
        origin.script("a.iso", *replies)
        verdicts = cli.verdicts("agent/cache.json", "--origin", origin.url, exits=3)

    assert verdicts == {"a.iso": "unverifiable"}


def test_an_unreachable_origin_is_named_once_in_the_headline(cli):
    put_json("agent/cache.json", {name: {"sha256": sha256(GOOD)} for name in "abc"})
    with ScriptedOrigin() as origin:
        url = origin.url

    headline = cli("check", "agent/cache.json", "--origin", url, "--format", "json", exits=3)

    assert headline.json["counts"] == {"unverifiable": 3}
    assert "127.0.0.1" in headline.json["headline"]


def test_an_origin_that_is_the_same_file_proves_nothing(cli):
    put("copy/a", GOOD)
    manifest(a=GOOD)
    os.mkdir("mirror")
    os.link("copy/a", "mirror/a")

    assert cli.verdicts(*COPY, exits=3) == {"a": "unverifiable"}


def test_a_checksum_cache_with_no_origin_asks_for_one(cli):
    put_json("agent/cache.json", {"a": sha256(GOOD)})

    assert "--origin" in cli("check", "agent/cache.json", exits=3).out.splitlines()[-1]


def test_with_most_objects_absent_the_headline_asks_about_the_disk(cli):
    os.mkdir("backups")
    put_json("agent/cache.json", {name: sha256(payload(name)) for name in "abc"})

    assert "is the disk mounted" in cli("check", *AGENT, exits=1).out


def test_a_pipe_is_never_opened(cli):
    put("copy/a", GOOD)
    os.mkfifo("copy/pipe")
    manifest(a=GOOD, pipe=GOOD)

    assert cli.verdicts("copy/SHA256SUMS", exits=3)["pipe"] == "unverifiable"


def _bare(hash_of):
    lines = (f"{hash_of(put(name, payload(name)))}  {name}\n" for name in "abcd")
    put("sums.txt", "".join(lines), LATER)


def test_a_trial_finds_the_algorithm_of_bare_hashes(cli):
    _bare(lambda data: blake3.blake3(data).hexdigest())
    put("a", b"rotten")

    entries = cli.check("sums.txt", exits=1)

    assert [entry["verdict"] for entry in entries.values()] == ["mismatch", "ok", "ok", "ok"]
    assert entries["a"]["recorded"].startswith("blake3:")


def test_an_unknown_algorithm_is_no_wave_of_mismatches(cli):
    _bare(lambda data: sha256(b"salt" + data))

    entries = cli.check("sums.txt", exits=3)

    assert {entry["verdict"] for entry in entries.values()} == {"unverifiable"}
    assert "--algorithm" in entries["a"]["detail"]


def test_check_rehashes_unless_told_that_only_changes_matter(cli, monkeypatch):
    put("copy/a", GOOD)
    put("copy/b", GOOD)
    manifest(a=GOOD, b=GOOD)
    cli("check", "copy/SHA256SUMS")
    put("copy/b", flipped(GOOD))  # the same size and mtime
    opened = []
    real = os.open
    monkeypatch.setattr(
        os, "open", lambda path, *a, **k: opened.append(path) or real(path, *a, **k)
    )

    def read_by(*options):
        opened.clear()
        assert cli.verdicts("copy/SHA256SUMS", *options, exits=1) == {"a": "ok", "b": "mismatch"}
        return {os.path.basename(path) for path in opened} & {"a", "b"}

    assert read_by("--changed-only") == {"b"}
    assert read_by() == {"a", "b"}
