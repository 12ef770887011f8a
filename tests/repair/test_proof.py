"""A repair acts only on proof: the command line, on real files and a real server."""

import gzip
import json
import shlex
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.repair.incidents import OBJECTS, PAGE
from tests.support.http_origin import ScriptedOrigin
from tests.support.scenes import HOUR, LATER, flipped, payload, put, put_json, sha256, snapshot

A, IMAGE, GZIP = (OBJECTS[name] for name in ("opaque.bin", "disk.img", "a.gz"))
INDEX = "cache/index.json"
MIRROR = (INDEX, "--origin", "mirror")


def stage(name, *, record, origin, copy=None):
    put(f"mirror/{name}", origin)
    put_json(INDEX, {name: {"sha256": sha256(record)}})
    if copy is not None:
        put(f"cache/{name}", copy)


def recorded(name):
    return json.loads(Path(INDEX).read_text())[name]["sha256"]


@pytest.mark.parametrize("served", [False, True], ids=["folder", "HTTP"])
@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("a.bin", b"", "it is empty"),
        ("a.bin", bytes(900), "it holds only zeros"),
        ("a.img", IMAGE, "it ends in zeros"),
        ("a.iso", PAGE, "error page"),
        ("kubectl", PAGE, "error page"),
        ("a.gz", GZIP[:9000], "the gzip stream ends early"),
        ("a.gz", A, "does not begin as a gzip file does"),
    ],
    ids=["empty", "zeros", "zero tail", "page", "page with no ending", "broken", "no signature"],
)
def test_a_doubtful_origin_replaces_no_copy_though_the_record_agrees(cli, served, name, data, why):
    stage(name, record=data, origin=data, copy=payload("good"))
    before = snapshot("cache")
    with ScriptedOrigin({name: data}) if served else nullcontext() as server:
        args = ("repair", INDEX, "--origin", server.url if served else "mirror", "--yes")

        said = cli(*args, exits=1).out
        cli(*args, "--verdict", "mismatch,poisoned", exits=1)
        assert snapshot("cache") == before
        assert why in said
        assert "--expected" in said
        assert "--trust-origin" in said

        assert "on your word" in cli(*args, "--trust-origin", exits=None).out
    assert Path("cache", name).read_bytes() == data


def test_the_verdict_the_headline_and_the_plan_give_one_reason(cli):
    stage("vm.img", record=IMAGE[:8192], origin=IMAGE)

    check = cli("check", *MIRROR, "--format", "json", exits=1).json
    (skip,) = cli("repair", *MIRROR, "--format", "json").json["skipped"]

    reason = "is doubtful: it ends in zeros, which may stand for lost data."
    assert check["entries"][0]["detail"].endswith(reason)
    assert reason in skip["reason"]
    assert "the origin may be wrong too" in check["headline"]
    assert shlex.split(check["next"])[1] == "explain"
    assert check["needs"].endswith(skip["reason"])


@pytest.mark.parametrize("way_on", [("--trust-origin",), ("--expected", "TRUE")])
def test_both_ways_on_work(cli, way_on):
    stage("vm.img", record=IMAGE[:8192], origin=IMAGE, copy=IMAGE[:8192])
    put("TRUE", f"{sha256(IMAGE)}  vm.img\n")

    shown = cli("repair", *MIRROR, *way_on).out
    cli(*shlex.split(shown.rpartition("To apply it: ")[2])[1:])

    assert (recorded("vm.img"), Path("cache/vm.img").read_bytes()) == (sha256(IMAGE), IMAGE)


def test_trust_does_not_decide_what_a_person_must_name(cli):
    put("mirror/rotten", flipped(A))
    put("mirror/overwritten", payload("other"), LATER + HOUR)
    put_json(INDEX, dict.fromkeys(("rotten", "overwritten", "lost"), sha256(A)))
    before = snapshot("cache")

    cli("repair", *MIRROR, "--trust-origin", "--yes", exits=1)

    assert snapshot("cache") == before


def test_a_file_that_was_emptied_is_not_recorded_for_being_named(cli):
    put("copy/a", b"", LATER + HOUR)
    put("copy/SHA256SUMS", f"{sha256(A)}  a\n", LATER)
    args = ("repair", "copy/SHA256SUMS", "--verdict", "stale", "--yes")

    assert "The file is doubtful: it is empty." in cli(*args, exits=1).out
    cli(*args, "--trust-origin")


def test_a_doubtful_file_of_another_entry_is_no_spare(cli):
    files = {"a.img": A, "b.img": IMAGE, "c.img": A}
    records = {"a.img": IMAGE, "b.img": IMAGE, "c.img": A}
    for name, data in files.items():
        put(f"copy/{name}", data)
    put("copy/SHA256SUMS", "".join(f"{sha256(v)}  {k}\n" for k, v in records.items()), LATER)

    args = ("repair", "copy/SHA256SUMS", "--verdict", "mismatch", "--yes")

    assert "--trust-origin" in cli(*args, exits=1).out
    assert Path("copy/a.img").read_bytes() == A
    cli(*args, "--trust-origin")
    assert Path("copy/a.img").read_bytes() == IMAGE


def test_swapped_files_go_back_though_one_is_doubtful(cli):
    put("copy/a.img", A)
    put("copy/b.img", IMAGE)
    put("copy/SHA256SUMS", f"{sha256(IMAGE)}  a.img\n{sha256(A)}  b.img\n", LATER)

    cli("repair", "copy/SHA256SUMS", "--verdict", "mismatch", "--yes")

    assert (Path("copy/a.img").read_bytes(), Path("copy/b.img").read_bytes()) == (IMAGE, A)


def test_an_origin_that_is_shorter_than_the_recorded_size_is_not_recorded(cli):
    put("mirror/a", A[:12_288])
    put_json(INDEX, {"a": {"sha256": sha256(A[:4096]), "size": len(A)}})

    assert "shorter than the size" in cli("repair", *MIRROR, "--yes", exits=1).out
    assert recorded("a") == sha256(A[:4096])


def test_an_archive_that_the_origin_holds_twice_over_is_not_cut(cli):
    stage("a.gz", record=GZIP, origin=GZIP * 2, copy=GZIP)
    assert cli.verdicts(*MIRROR, exits=1) == {"a.gz": "mismatch"}

    put("mirror/a.gz", GZIP + gzip.compress(b"a second stream"))
    assert cli.verdicts(*MIRROR, exits=1) == {"a.gz": "poisoned"}


def test_a_doubled_copy_is_proved_by_an_origin_that_states_no_size(cli):
    stage("a", record=A, origin=A, copy=A * 2)

    cli("repair", INDEX, "--origin", "cmd:cat mirror/{key}", "--yes")

    assert Path("cache/a").read_bytes() == A


def test_a_wrong_list_is_no_reason_to_evict_a_whole_archive(cli):
    stage("a.gz", record=GZIP, origin=GZIP, copy=GZIP)
    put("LIST", f"{sha256(b'')}  a.gz\n")

    ran = cli("repair", *MIRROR, "--expected", "LIST", "--verdict", "mismatch", "--yes", exits=1)

    assert "Correct that list" in ran.out
    assert Path("cache/a.gz").read_bytes() == GZIP


def test_a_lost_file_is_not_refetched_from_an_origin_that_lacks_the_expected_hash(cli):
    stage("a", record=flipped(A), origin=flipped(A))
    put("TRUE", f"{sha256(A)}  a\n")

    cli("repair", *MIRROR, "--family", "content", "--expected", "TRUE", "--yes", exits=1)

    assert not Path("cache/a").exists()


def test_a_cut_far_from_any_boundary_is_proved_by_the_copy(cli):
    whole = payload("large", 200_000)
    stage("a", record=whole[:100_001], origin=whole, copy=whole[:100_001])

    entry = cli.check(*MIRROR, exits=1)["a"]

    assert (entry["cause"], entry["prefix_bytes"]) == ("partial-download", 100_001)


def test_a_retry_appended_to_a_file_with_no_record_is_refetched(cli):
    put("downloads/a.dat", A[:5000] + put("mirror/a.dat", A))

    entry = cli.check("downloads", "--origin", "mirror", exits=1)["a.dat"]
    cli("repair", "downloads", "--origin", "mirror", "--yes")

    assert (entry["verdict"], entry["cause"]) == ("damaged", "overlong")
    assert Path("downloads/a.dat").read_bytes() == A


def test_stale_lasts_until_the_record_itself_changes(cli):
    put("mirror/a", A, LATER + HOUR)
    put_json(INDEX, {"a": sha256(A[:4096])})
    assert cli.verdicts(*MIRROR, exits=1) == {"a": "stale"}

    put_json(INDEX, {"a": sha256(A[:4096])}, LATER + 2 * HOUR)
    saved = cli("check", *MIRROR, "--format", "json", exits=1).json
    assert (saved["counts"], saved["windows"]) == ({"stale": 1}, [])

    put_json(INDEX, {"a": sha256(A[:8192])}, LATER + 3 * HOUR)
    assert cli.verdicts(*MIRROR, exits=1) == {"a": "poisoned"}


def test_a_copy_seen_changed_does_not_make_its_unchanged_origin_stale(cli):
    stage("a", record=A[:4096], origin=A)
    put("cache/a", A, LATER + HOUR)

    assert cli.verdicts(INDEX, exits=1) == {"a": "stale"}
    assert cli.verdicts(*MIRROR, exits=1) == {"a": "poisoned"}


def test_an_origin_that_could_not_be_asked_confirms_nothing(cli):
    put_json(INDEX, {"a.gz": sha256(put("cache/a.gz", GZIP))})
    assert cli.check(INDEX)["a.gz"]["confirmed"]

    with ScriptedOrigin() as origin:
        origin.always("a.gz", 403)
        entry = cli.check(INDEX, "--origin", origin.url, exits=3)["a.gz"]

    assert (entry["verdict"], entry["confirmed"]) == ("unverifiable", False)


def test_deep_looks_into_a_remote_object_too(cli):
    put_json(INDEX, {"a.gz": sha256(GZIP[:9000])})
    with ScriptedOrigin({"a.gz": GZIP[:9000]}) as origin:
        found = cli.verdicts(INDEX, "--origin", origin.url, "--deep", exits=1)

    assert found == {"a.gz": "origin-corrupt"}


def test_a_damaged_copy_costs_one_download_to_judge(cli):
    stage("a.gz", record=GZIP, origin=GZIP, copy=flipped(GZIP))
    with ScriptedOrigin({"a.gz": GZIP}) as origin:
        assert cli.verdicts(INDEX, "--origin", origin.url, exits=1) == {"a.gz": "damaged"}
        assert origin.asked("GET") == ["a.gz"]


@pytest.mark.parametrize(
    ("name", "data", "room", "skipped"),
    [
        ("a.gz", gzip.compress(A * 2, 0), True, None),
        ("a.gz", gzip.compress(A * 2, 0)[:-9], True, "ends early"),
        ("a.gz", gzip.compress(A * 2, 0), False, "TMPDIR"),
        ("a.bin", A * 2, False, None),
        ("a.bin", A * 2 + bytes(4096), False, "ends in zeros"),
    ],
    ids=["whole", "cut", "no room", "no format", "no format, zero tail"],
)
def test_an_object_too_large_for_memory_is_examined_or_left(
    cli, monkeypatch, name, data, room, skipped
):
    monkeypatch.setattr("inspector.triage.evidence.spool._MOST_IN_MEMORY", 10_000)
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage if room else usage._replace(free=0))
    put_json(INDEX, {name: sha256(b"")})
    with ScriptedOrigin({name: data}) as origin:
        plan = cli("repair", INDEX, "--origin", origin.url, "--format", "json").json

    assert len(plan["actions"]) == (not skipped)
    assert all(skipped in skip["reason"] for skip in plan["skipped"])


def test_zeros_after_a_good_copy_are_seen_in_an_object_that_is_not_kept(cli, monkeypatch):
    monkeypatch.setattr("inspector.triage.evidence.spool._MOST_IN_MEMORY", 10_000)
    stage("a", record=A, origin=b"", copy=A)
    with ScriptedOrigin({"a": A + bytes(512)}) as origin:
        assert cli.verdicts(INDEX, "--origin", origin.url, exits=1) == {"a": "mismatch"}
