"""A copy whose origin was seen corrupt is kept, even by a repair that does not ask the origin."""

import pytest

from tests.support.scenes import payload, put, sha256

A, B = payload("a"), payload("b")
WITH_ORIGIN = ("store/SHA256SUMS", "--origin", "mirror", "--expected", "TRUE")
EVICT = ("repair", "store/SHA256SUMS", "--until", "now", "--evict-only", "--only-copies")


@pytest.fixture(autouse=True)
def corrupt_origin(cli):
    for name, data in (("a.bin", A), ("b.bin", B)):
        put(f"store/{name}", data)
    for manifest in ("store/SHA256SUMS", "TRUE"):
        put(manifest, f"{sha256(A)}  a.bin\n{sha256(B)}  b.bin\n")
    put("mirror/a.bin", A[::-1])
    put("mirror/b.bin", B)
    assert cli.verdicts(*WITH_ORIGIN, exits=1) == {"a.bin": "origin-corrupt", "b.bin": "ok"}


def evicted(cli, *more):
    return [action["key"] for action in cli(*EVICT, *more, "--format", "json").json["actions"]]


def test_a_check_without_the_origin_does_not_clear_it(cli):
    cli("check", "store/SHA256SUMS")

    assert evicted(cli) == ["b.bin"]
    assert "last good copy" in cli(*EVICT).out
    assert evicted(cli, "--verdict", "ok") == ["a.bin", "b.bin"]


def test_a_restored_origin_clears_it(cli):
    put("mirror/a.bin", A)
    cli("check", *WITH_ORIGIN)

    assert evicted(cli) == ["a.bin", "b.bin"]
