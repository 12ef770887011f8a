"""What an origin and a list of expected hashes settle, and what they do not."""

import gzip
from contextlib import nullcontext

import pytest

from tests.support.http_origin import ScriptedOrigin
from tests.support.scenes import LATER, flipped, payload, put, put_json, sha256
from tests.triage.caches import AGENT, COPY, GOOD, PAGE, download_cache, found, manifest, zipped

A, B = payload("a"), payload("b")


def test_an_error_page_in_a_manifest_is_poison_once_the_origin_differs(cli):
    page = put("store/a.tar.gz", b"<html><title>502 Bad Gateway</title></html>")
    put("store/SHA256SUMS", f"{sha256(page)}  a.tar.gz\n", LATER)
    put("mirror/a.tar.gz", A)

    found = cli.check("store/SHA256SUMS", "--origin", "mirror", exits=1)["a.tar.gz"]

    assert (found["verdict"], found["cause"]) == ("poisoned", "error-page")


@pytest.mark.parametrize("served", [True, False], ids=["HTTP", "folder"])
def test_expected_hashes_are_found_by_the_names_that_the_origin_uses(cli, served):
    true, held = {"eu/db.bin": A, "us/db.bin": B}, {"eu/db.bin": A[::-1], "us/db.bin": B}
    put("TRUE", "".join(f"{sha256(data)}  {name}\n" for name, data in true.items()))
    for name, data in held.items():
        put(f"mirror/{name}", data)
    with ScriptedOrigin(held) if served else nullcontext() as server:
        base = server.url.rstrip("/") if served else "https://files.example.test/pub"
        records = [
            {"file": f"{n}.dat", "url": f"{base}/{name}", "sha256": sha256(put(f"c/{n}.dat", data))}
            for n, (name, data) in enumerate(true.items())
        ]
        put_json("c/index.json", records)
        origin = base if served else "mirror"
        found = cli.verdicts("c/index.json", "--origin", origin, "--expected", "TRUE", exits=1)

    assert found == {"0.dat": "origin-corrupt", "1.dat": "ok"}


def test_a_list_that_names_only_a_shared_base_name_blames_neither_object(cli):
    base = "https://files.example.test"
    objects = {"eu/db.bin": A, "us/db.bin": B}
    records = {f"{base}/{n}": sha256(put(f"mirror/{n}", data)) for n, data in objects.items()}
    put_json("c/index.json", records)
    put("TRUE", f"{sha256(A)}  db.bin\n")

    found = cli.verdicts("c/index.json", "--origin", "mirror", "--expected", "TRUE")

    assert set(found.values()) == {"ok"}


def test_an_origin_with_the_same_broken_archive_is_no_comfort(cli):
    download_cache("a.zip", put("mirror/a.zip", zipped(GOOD)[:20_000]))

    assert cli.verdicts("cache", "--origin", "mirror", exits=1) == {"a.zip": "origin-corrupt"}


def test_a_size_from_the_header_shows_up_a_hash_from_the_stream(cli):
    download_cache("a.bin", GOOD[:9000], contentLength=len(GOOD))
    assert found(cli.check("cache", exits=1)["a.bin"]) == ("poisoned", "partial-download")

    download_cache("a.gz", gzip.compress(bytes(99_999)), size=99_999)  # the size once unpacked
    assert cli.verdicts("cache") == {"a.gz": "ok"}


def test_a_record_of_other_and_fewer_bytes_does_not_make_the_object_overlong(cli):
    put("backups/a", GOOD)
    put_json("agent/cache.json", {"a": {"sha256": sha256(PAGE), "size": len(PAGE)}})

    assert found(cli.check(*AGENT, exits=1)["a"]) == ("mismatch", None)


def test_an_origin_that_is_cut_short_is_called_so(cli):
    put("copy/a", GOOD)
    put("mirror/a", GOOD[:8192])
    manifest(a=GOOD)

    assert "object is only the first 8 KiB of 293 KiB" in cli.check(*COPY, exits=1)["a"]["detail"]


def test_bare_expected_hashes_count_though_every_object_is_rotten(cli):
    for name in "abcd":
        put(f"backups/{name}", flipped(payload(name)))
    put_json("agent/cache.json", {name: {"sha256": sha256(name.encode())} for name in "abcd"})
    put("trusted", "".join(f"{sha256(payload(name))}  {name}\n" for name in "abcd"))

    verdicts = cli.verdicts(*AGENT, "--expected", "trusted", exits=1)

    assert set(verdicts.values()) == {"origin-corrupt"}


def test_online_with_no_source_to_ask_is_no_comfort(cli):
    put("copy/a", GOOD)
    manifest(a=GOOD)

    assert cli.verdicts("copy", "--online", exits=3) == {"a": "unverifiable"}


def test_the_restore_is_read_though_the_record_names_production_on_the_same_host(cli):
    with ScriptedOrigin({"prod/a": GOOD, "restore/a": flipped(GOOD)}) as origin:
        put_json(
            "agent/cache.json", {"a": {"sha256": sha256(GOOD), "url": origin.url_of("prod/a")}}
        )
        args = ("agent/cache.json", "--origin", origin.url_of("restore/"))

        assert cli.verdicts(*args, exits=1) == {"a": "mismatch"}


def test_an_absolute_key_in_another_folder_is_another_source(cli, tmp_path):
    put("backups/a", GOOD)
    put_json(
        "agent/cache.json", {str(tmp_path / "production/a"): sha256(put("production/a", GOOD))}
    )

    assert list(cli.verdicts(*AGENT, exits=1).values()) == ["wrong-source"]
    cli("check", *AGENT, "--any-source")


def test_a_login_page_is_not_the_object_whatever_the_name(cli):
    put_json("agent/cache.json", {name: {"sha256": sha256(b"")} for name in ("dump", "page.html")})
    page = b"<html><body><form>Who are you?</form></body></html>"
    with ScriptedOrigin({"dump": page, "page.html": page}) as origin:
        verdicts = cli.verdicts("agent/cache.json", "--origin", origin.url, exits=1)

    assert verdicts == {"dump": "unverifiable", "page.html": "poisoned"}


def test_changed_only_notices_a_change_at_a_folder_origin(cli):
    manifest(a=put("copy/a", put("mirror/a", GOOD)))
    cli("check", *COPY)
    put("mirror/a", flipped(GOOD))

    assert cli.verdicts(*COPY, "--changed-only", exits=1) == {"a": "mismatch"}


def test_the_headline_claims_no_more_than_was_shown(cli):
    put("backups/a", flipped(GOOD))
    put("trusted.sha256", f"{sha256(GOOD)}  a\n")
    put_json("agent/cache.json", {"a": sha256(GOOD)})
    assert "objects were not read" in cli("check", AGENT[0], "--expected", "trusted.sha256").out

    put_json("agent/cache.json", {"a": sha256(GOOD[:4096])})
    assert "no good copy" in cli("check", *AGENT, "--expected", "trusted.sha256", exits=1).out
