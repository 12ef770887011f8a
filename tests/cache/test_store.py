"""The verified cache under inspection, beyond the contract of all stores."""

import gzip
import os
import time
from email.utils import formatdate

import pytest

from inspector.cache import VerifiedCache
from inspector.stores.base import StoreOptions
from inspector.stores.verified import VerifiedStore
from tests.cache.writers import DATA, OTHER, files, hash_of, held, outcomes, sql
from tests.support.cli import until
from tests.support.http_origin import Reply
from tests.support.scenes import LONG_AGO, put, rot, sha256, snapshot


def spans(root):
    return list(VerifiedStore(str(root), StoreOptions()).interruptions())


def verdicts(cli, *args, exits=0):
    ran = cli("check", *args, "--all", "--format", "json", exits=exits)
    return sorted(entry["verdict"] for entry in ran.json["entries"])


def test_a_transfer_is_an_interruption_once_it_is_killed_and_not_before(fetch, origin, root, cli):
    origin.objects["b.bin"] = OTHER
    origin.always("a.bin", Reply(stall_at=70_000))
    began = time.time()
    with fetch.start(origin.url_of("a.bin")) as process:
        try:
            until(lambda: [file.stat().st_size for file in files(root, "tmp")] == [70_000])
            stalled, (part,) = time.time(), files(root, "tmp")
            fetch(origin.url_of("b.bin"))
            assert (spans(root), part.exists()) == ([], True)
            assert verdicts(cli, root) == ["in-flight", "ok"]
        finally:
            process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # a zombie is dead too

        (span,) = spans(root)

    assert began < span.start <= span.end <= stalled
    assert span.reason.endswith("a.bin was killed after 68.4 KiB")
    assert len(cli("check", root, "--format", "json").json["windows"]) == 1
    fetch(origin.url_of("b.bin"))
    (swept,) = spans(root)
    assert (swept.start, swept.end) == pytest.approx((span.start, span.end), abs=0.001, rel=0)
    assert (outcomes(root)[0], part.exists()) == ("killed", False)


@pytest.mark.skipif(not os.path.isdir("/proc/self/ns"), reason="needs Linux's /proc")
@pytest.mark.parametrize(
    ("whose", "silent", "dead"),
    [
        ("{boot}/{namespace}/{start}", 9999, False),
        ("{boot}/{namespace}/1", 0, True),
        ("earlier-boot/{namespace}/{start}", 0, True),
        ("{boot}/1/1", 600, False),
        ("{boot}/1/1", 9999, True),
    ],
    ids=["stalled", "pid reused", "rebooted", "other container", "other container, long silent"],
)
def test_only_the_files_of_the_dead_are_swept(fetch, origin, root, whose, silent, dead):
    VerifiedCache(root).put("a", DATA, version="1")
    mark = sql(root, "SELECT process FROM transfers")[0]["process"].split("/")
    owner = whose.format(boot=mark[0], namespace=mark[1], start=mark[2])
    last = time.time() - silent
    sql(root, "UPDATE transfers SET outcome = NULL, process = ?, started_at = ?", owner, last)
    put(root / "tmp/1.part", "half", last)
    assert len(spans(root)) == dead

    fetch(origin.url_of("a.bin"))

    assert (root / "tmp/1.part").exists() != dead
    assert len(held(root)) == 2


@pytest.mark.parametrize("manner", [(), ("--checksum-only",)], ids=["bytes", "checksums"])
@pytest.mark.parametrize("expect", [(), ("--expect", hash_of(DATA))], ids=["by size", "by hash"])
def test_what_was_verified_stays_ok_inside_a_window(cli, origin, root, manner, expect):
    origin.script("a.bin", Reply(cut_at=999))
    cli("fetch", root, origin.url_of("a.bin"), *manner, *expect)

    (entry,) = cli.check(root).values()

    assert (entry["verdict"], entry["confirmed"], entry["window"]) == ("ok", True, 1)


def test_an_expected_list_is_compared_even_if_the_writer_expected_a_hash(cli, origin, root):
    cli("fetch", root, url := origin.url_of("a.bin"), "--expect", hash_of(DATA))
    put("SHA256SUMS", f"{sha256(OTHER)}  {url}\n")

    assert verdicts(cli, root, "--expected", "SHA256SUMS", exits=1) == ["poisoned"]


def test_bytes_that_nothing_vouched_for_are_not_confirmed(cli, root):
    VerifiedCache(root).put("a", DATA, version="1")

    assert cli.check(root)["a"]["confirmed"] is False


@pytest.mark.parametrize("manner", [(), ("--checksum-only",)], ids=["bytes", "checksums"])
@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}, "expired"),
        (
            {"Last-Modified": formatdate(LONG_AGO, usegmt=True)},
            {"Last-Modified": formatdate(LONG_AGO - 1, usegmt=True)},
            "expired",
        ),
        ({}, {}, "ok"),
    ],
    ids=["etag", "date", "no validator"],
)
def test_an_entry_superseded_at_the_origin_is_no_fault(
    cli, origin, root, manner, before, after, verdict
):
    origin.default = Reply(headers=before)
    cli("fetch", root, origin.url_of("a.bin"), *manner)
    origin.default = Reply(body=OTHER, headers=after)
    assert verdicts(cli, root, "--online") == [verdict]

    cli("fetch", root, origin.url_of("a.bin"), *manner)
    assert verdicts(cli, root, "--online") == ["ok", "ok"]


def test_an_origin_that_rots_under_the_same_etag_is_blamed(cli, origin, root):
    origin.default = Reply(headers={"ETag": '"1"'})
    cli("fetch", root, origin.url_of("a.bin"))
    origin.objects["a.bin"] = OTHER

    assert verdicts(cli, root, "--online", exits=1) == ["origin-corrupt"]


def test_a_complete_transfer_of_a_broken_archive_is_no_expected_hash(cli, origin, root):
    origin.default = Reply(headers={"ETag": '"1"'})
    cut = origin.objects["a.gz"] = gzip.compress(DATA)[:9000]
    cli("fetch", root, origin.url_of("a.gz"))
    assert verdicts(cli, root, "--deep", exits=1) == ["poisoned"]
    assert verdicts(cli, root, "--online", "--deep", exits=1) == ["origin-corrupt"]

    put("SHA256SUMS", f"{sha256(cut)}  {origin.url_of('a.gz')}\n")
    assert verdicts(cli, root, "--deep", "--expected", "SHA256SUMS") == ["ok"]


def test_a_url_whose_query_was_not_kept_is_not_asked_for_without_it(cli, origin, root):
    origin.default = Reply(headers={"ETag": '"1"'})
    cli("fetch", root, origin.url_of("a.bin") + "?part=1")

    cli("check", root, "--online")

    assert len(origin.requests) == 1


@pytest.mark.parametrize("superseded", [False, True])
def test_repair_refetches_damage_or_evicts_what_the_origin_has_replaced(
    cli, origin, root, superseded
):
    origin.default = Reply(headers={"ETag": '"1"'})
    rot(VerifiedCache(root).fetch(origin.url_of("a.bin")).path)
    if superseded:
        origin.default = Reply(body=OTHER, headers={"ETag": '"2"'})
    assert verdicts(cli, root, "--online", exits=1) == ["damaged"]

    cli("repair", root, "--online", "--yes")

    assert [row["bytes"] for row in held(root)] == ([] if superseded else [DATA])


def test_explain_shows_the_evidence(cli, origin, root):
    origin.default = Reply(headers={"ETag": '"v7"'})
    record = VerifiedCache(root).fetch(origin.url_of("a.bin"), hash_of(DATA)).record

    shown = cli("explain", root, origin.url_of("a.bin")).out

    for words in ("Shown whole by", "Transfer started", "200,000 bytes", '"v7"', record.writer):
        assert words in shown


def test_a_newer_format_is_refused_by_check(cli, root):
    VerifiedCache(root)
    sql(root, "PRAGMA user_version = 2")
    before = snapshot(root, times=True)

    assert "format version 2" in cli("check", root, exits=2).err
    assert snapshot(root, times=True) == before


def test_a_mangled_row_is_one_damaged_entry(fetch, cli, origin, root):
    asked = (origin.url_of("a.bin"), "--expect", hash_of(DATA))
    fetch(*asked)
    sql(root, "UPDATE entries SET blake3 = '../../x', size = x'00', finished_at = 'soon'")

    assert verdicts(cli, root, exits=1) == ["damaged"]
    cli("explain", root, origin.url_of("a.bin"), exits=1)
    assert fetch.read(*asked) == DATA


def test_an_unsealed_column_that_is_mangled_does_not_stop_a_hit(fetch, cli, origin, root):
    asked = (origin.url_of("a.bin"), "--expect", hash_of(DATA))
    fetch(*asked)
    sql(root, "UPDATE entries SET finished_at = 'soon'")

    assert fetch.read(*asked) == DATA
    assert verdicts(cli, root) == ["ok"]


def test_the_store_reports_the_use_that_the_cache_counted(root):
    cache = VerifiedCache(root)
    cache.put("a", DATA, version="1")
    for version in "112":
        cache.get("a", version=version)

    usage = VerifiedStore(str(root), StoreOptions()).usage()

    assert (usage.hits, usage.misses, usage.bytes_saved) == (2, 1, 2 * len(DATA))
