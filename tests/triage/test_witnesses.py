"""What an origin and a list of expected hashes settle, whatever the cache calls its files."""

from contextlib import nullcontext

import pytest

from tests.support.http_origin import ScriptedOrigin
from tests.support.scenes import LATER, payload, put, put_json, sha256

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
