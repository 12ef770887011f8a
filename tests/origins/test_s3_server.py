"""The whole product against moto's S3 server."""

import gzip
import hashlib
import json
import time
from contextlib import contextmanager

import pytest

from inspector.origins.registry import open_origin
from tests.support.s3_server import load_models_once, shared_s3
from tests.support.scenes import flipped, payload, put, put_json, sha256

pytestmark = pytest.mark.slow

MIB = 1 << 20
DATA, LARGE = payload("small"), payload("large", 11 * MIB)


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", shared_s3().url)
    load_models_once(monkeypatch)
    return shared_s3().new_bucket()


@contextmanager
def only_read(bucket):
    """Gives a list that gets what was downloaded: keys, and the queries of listings."""
    before, downloads = bucket.contents(), []
    start = len(bucket.requests())
    yield downloads
    requests = bucket.requests()[start:]
    assert {method for method, _ in requests} <= {"GET", "HEAD"}
    assert requests
    assert bucket.contents() == before
    downloads += sorted(path[1:] for method, path in requests if method == "GET")


def test_a_poisoned_record_is_found_and_recomputed(bucket, cli, tmp_path, monkeypatch):
    for name in ("good", "db/dump é.tar"):
        bucket.put(f"backups/{name}", DATA)
    index = tmp_path / "cache.json"
    sums = {"good": sha256(DATA), "db/dump é.tar": sha256(DATA[:8192]), "lost": sha256(b"x")}
    put_json(index, sums, time.time() + 5)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "")
    args = (index, "--origin", f"{bucket.url}/backups", "--endpoint-url", bucket.server.url)

    with only_read(bucket):
        found = cli.check(*args, exits=1)
        cli("repair", *args, "--yes", exits=1)

    assert [entry["verdict"] for entry in map(found.get, sums)] == ["ok", "poisoned", "missing"]
    assert found["db/dump é.tar"]["prefix_bytes"] == 8192
    assert json.loads(index.read_text()) == sums | {"db/dump é.tar": sha256(DATA)}


def test_a_cut_upload_is_not_cleared_by_its_own_checksum(bucket, cli, tmp_path):
    whole = put(tmp_path / "a.gz", gzip.compress(DATA))
    bucket.put("a.gz", whole[:9000], ChecksumAlgorithm="SHA256")
    put(tmp_path / "SHA256SUMS", f"{sha256(whole)}  a.gz\n", time.time() + 5)

    ran = cli("repair", "SHA256SUMS", "--origin", bucket.spec, "--yes", exits=1)

    assert "the gzip stream ends early" in ran.out
    assert (tmp_path / "a.gz").read_bytes() == whole


def test_cached_files_are_confirmed_with_no_download_unless_deep(bucket, cli, tmp_path):
    parts = [LARGE[: 6 * MIB], LARGE[6 * MIB :]]
    files = dict.fromkeys(["CRC32", "SHA1", "SHA256"], DATA)
    for algorithm in files:
        bucket.put(algorithm, DATA, ChecksumAlgorithm=algorithm)
    bucket.put_in_parts("multipart", parts)
    bucket.put_in_parts("composite", parts, "SHA256")
    bucket.put_in_parts("unequal", [LARGE[: 5 * MIB], LARGE[5 * MIB : -9], LARGE[-9:]])
    bucket.put("empty", b"")
    files |= dict.fromkeys(["multipart", "composite", "unequal"], LARGE) | {"empty": b""}
    sums = "".join(f"{sha256(put(tmp_path / k, v))}  {k}\n" for k, v in files.items())
    put(tmp_path / "SHA256SUMS", sums)

    for options, downloaded in (((), ["unequal"]), (("--deep",), sorted(files))):
        with only_read(bucket) as downloads:
            found = cli.check("SHA256SUMS", "--origin", bucket.spec, *options)
        assert [(e["verdict"], e["confirmed"]) for e in found.values()] == [("ok", True)] * 7
        assert [key for key in downloads if key in files] == downloaded


def test_a_corrupt_object_is_blamed_and_the_good_copy_is_left_alone(bucket, cli, tmp_path):
    right = bucket.put("a", DATA, ChecksumAlgorithm="SHA256")["ChecksumSHA256"]
    bucket.put("a", flipped(DATA), ChecksumAlgorithm="SHA256", ChecksumSHA256=right)
    put(tmp_path / "SHA256SUMS", f"{sha256(put(tmp_path / 'a', DATA))}  a\n")
    args = ("SHA256SUMS", "--origin", bucket.url, "--deep")

    with only_read(bucket):
        assert cli.verdicts(*args, exits=1) == {"a": "origin-corrupt"}
        cli("repair", *args, "--yes", exits=1)

    assert (tmp_path / "a").read_bytes() == DATA


def test_a_saved_plan_knows_its_server(bucket, cli, tmp_path, monkeypatch, server):
    bucket.put("a", DATA)
    put(tmp_path / "a", DATA[:999])
    put(tmp_path / "SHA256SUMS", f"{sha256(DATA)}  a\n")
    cli("repair", "SHA256SUMS", "--origin", bucket.url, "--save-plan", "plan.json")
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", server.url)

    cli("repair", "SHA256SUMS", "--plan", "plan.json", "--yes", exits=None)

    assert (tmp_path / "a").read_bytes() == DATA


def test_online_reads_the_version_that_a_source_names(bucket, cli, tmp_path):
    versioning = {"Status": "Enabled"}
    bucket.client.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration=versioning)
    old = bucket.put("a", DATA)["VersionId"]
    bucket.put("a", b"newer")
    record = {"sha256": sha256(DATA), "version_id": old}
    records = [
        {"path": "pinned", "source": f"{bucket.url}/a?versionId={old}", **record},
        {"path": "latest", "source": f"{bucket.url}/a", **record},
    ]
    put_json(tmp_path / "cache.json", records)

    found = cli.check("cache.json", "--online", exits=1)

    assert (found["pinned"]["verdict"], found["latest"]["verdict"]) == ("ok", "stale")
    assert "version" in found["latest"]["detail"]


def test_an_archived_object_is_never_restored(bucket, cli, tmp_path):
    for key in ("by-etag", "by-download"):
        bucket.put(key, DATA, StorageClass="GLACIER")
    sums = {"by-etag": f"md5:{hashlib.md5(DATA).hexdigest()}", "by-download": sha256(DATA)}
    put_json(tmp_path / "cache.json", sums)

    with only_read(bucket):
        found = cli.check("cache.json", "--origin", bucket.url, "--algorithm", "sha256", exits=3)

    assert found["by-etag"]["verdict"] == "ok"
    assert "archived" in found["by-download"]["detail"]


def test_a_wrong_bucket_is_no_wave_of_missing_objects(bucket, cli, tmp_path):
    put_json(tmp_path / "cache.json", {f"k{n}": sha256(payload(n)) for n in range(9)})

    ran = cli("check", "cache.json", "--origin", f"{bucket.url}-typo", exits=3)

    assert "9 entries could not be checked" in ran.out
    assert "has no bucket" in ran.out


def test_the_size_of_a_download_comes_from_a_paged_listing(bucket, monkeypatch):
    monkeypatch.setattr("inspector.origins.s3.client.PAGE", 3)
    for number in range(10, 40):
        bucket.put(f"p/{number}", bytes(number))
    origin = open_origin(f"{bucket.url}/p")
    addresses = [origin.locate(name, None) for name in ("11", "15", "15-absent", "20")]

    with only_read(bucket) as listings:
        assert origin.total_size(addresses) == 11 + 15 + 20

    assert len(listings) == 4
    assert origin.total_size([f"{bucket.url}-typo/a"]) is None
