import hashlib

import pytest

from tests.stores.staged.bagit import NAMES, make_bag
from tests.support.http_origin import ScriptedOrigin
from tests.support.scenes import payload, put, rot, sha256, snapshot


@pytest.mark.parametrize("encoding", ["UTF-8", "ISO-8859-1", "UTF-16", "UTF-16BE", "cp437"])
def test_a_bag_is_read_in_the_encoding_that_it_declares(tmp_path, cli, encoding):
    names = (*NAMES, "two\nlines", "100%.txt", "a%0Ab")
    make_bag(tmp_path / "bag", names, encoding, ("md5", "sha512"))

    entries = cli.check("bag")

    assert sum(key.startswith("data/") for key in entries) == len(names)
    assert entries["data/é.bin"]["recorded"].startswith("sha512:")
    assert "Musée" in cli("explain", "bag", "data/é.bin").out


def test_a_bag_with_no_payload_is_healthy(tmp_path, not_ok):
    make_bag(tmp_path / "bag", names=())

    assert not_ok("bag", exits=0) == {}


def test_unlisted_missing_and_changed_files_are_each_one_fault(tmp_path, not_ok):
    bag = make_bag(tmp_path / "bag")
    put(bag / "data/stray", b"x")
    (bag / "data/a.bin").unlink()
    rot(bag / "bag-info.txt", lambda data: data.replace(b"Mus", b"Lyc"))

    assert not_ok("bag") == {
        "data/stray": "damaged altered",
        "data/a.bin": "missing",
        "bag-info.txt": "damaged altered",
    }


def test_the_oxum_finds_a_file_that_was_lost_with_its_line(tmp_path, not_ok):
    bag = make_bag(tmp_path / "bag")
    (bag / "tagmanifest-sha256.txt").unlink()
    (bag / "data/a.bin").unlink()
    rot(bag / "manifest-sha256.txt", lambda data: data.split(b"\n", 1)[1])

    assert not_ok("bag") == {"Payload-Oxum": "damaged altered"}


def test_a_cut_manifest_does_not_condemn_the_files_that_it_has_lost(tmp_path, cli):
    rot(make_bag(tmp_path / "bag") / "manifest-sha256.txt", lambda data: data[:100])

    verdicts = cli.verdicts("bag", exits=1)

    assert verdicts["manifest-sha256.txt"] == "damaged"
    assert verdicts["data/é.bin"] in ("unverifiable", "suspect")


def test_a_name_that_leads_out_of_the_bag_is_not_read(tmp_path, cli):
    bag = make_bag(tmp_path / "bag")
    line = f"{sha256(put(tmp_path / 'outside', b'x'))}  data/../../outside\n"
    rot(bag / "manifest-sha256.txt", lambda data: data + line.encode())

    entry = cli.check("bag", exits=1)["data/../../outside"]

    assert (entry["verdict"], entry["fresh"]) == ("damaged", None)


def test_a_hole_is_filled_from_the_fetch_list(tmp_path, cli, not_ok):
    bag = make_bag(tmp_path / "bag")
    (bag / "data/deep/b c.bin").unlink()
    with ScriptedOrigin({"b": payload("deep/b c.bin")}) as origin:
        put(bag / "fetch.txt", f"{origin.url_of('b')} 20000 data/deep/b c.bin\r\n")
        assert not_ok("bag") == {"data/deep/b c.bin": "missing"}
        assert origin.requests == []

        cli("repair", "bag", "--online", "--yes")

    assert not_ok("bag", exits=0) == {}


@pytest.mark.parametrize("declared", ["BagIt-Version: 2.0", "Tag-File-Character-Encoding: Klingon"])
def test_a_bag_of_an_unknown_version_or_encoding_is_unverifiable(tmp_path, not_ok, declared):
    rot(make_bag(tmp_path / "bag") / "bagit.txt", lambda data: data + declared.encode())

    assert not_ok("bag", exits=3) == {"bagit.txt": "unverifiable"}


def test_mending_a_cut_file_settles_the_oxum_too(tmp_path, cli, not_ok):
    rot(make_bag(tmp_path / "bag") / "data/a.bin", lambda data: data[:500])
    assert not_ok("bag") == {"data/a.bin": "damaged altered", "Payload-Oxum": "unverifiable"}

    cli("repair", "bag", "--origin", make_bag(tmp_path / "copy"), "--yes")


@pytest.mark.parametrize(
    ("version", "faults"),
    [("1.0", {"manifest-md5.txt (incomplete)": "damaged altered"}), ("0.97", {})],
)
def test_since_version_1_every_manifest_must_list_every_file(tmp_path, not_ok, version, faults):
    bag = make_bag(tmp_path / "bag", algorithms=("md5", "sha256"), version=version)
    for tags in bag.glob("tagmanifest-*"):
        tags.unlink()
    rot(bag / "manifest-md5.txt", lambda data: data.split(b"\n", 1)[1])

    assert not_ok("bag", exits=len(faults)) == faults


def line_for(data, algorithm):
    return f"{hashlib.new(algorithm, data).hexdigest()}  data/a\n"


@pytest.mark.parametrize(
    ("manifest", "text"),
    [
        ("manifest-md5.txt", line_for(payload("a"), "md5") + line_for(b"other", "md5")),
        ("manifest-md5.txt", line_for(b"other", "md5")),
        ("tagmanifest-sha1.txt", line_for(b"other", "sha1")),
    ],
    ids=["listed twice", "in a weaker manifest", "in a tag manifest"],
)
def test_every_hash_in_every_manifest_must_hold(tmp_path, cli, not_ok, manifest, text):
    bag = make_bag(tmp_path / "bag", ["a"])
    put(bag / manifest, text)
    before = snapshot(bag)

    assert not_ok("bag") == {"data/a": "mismatch"}
    cli("repair", "bag", "--only-copies", "--yes", exits=1)
    assert snapshot(bag) == before, "the file is right by its strongest hash, so it stays"


def test_a_file_that_fails_two_manifests_is_mended_for_both(tmp_path, cli):
    bag, copy = (make_bag(tmp_path / at, ["a"], algorithms=("md5", "sha512")) for at in "bc")
    rot(bag / "data/a")
    before = snapshot(bag)

    cli("repair", bag, "--origin", copy, "--yes")
    assert (bag / "data/a").read_bytes() == payload("a")

    cli("undo", bag, "--yes")
    assert snapshot(bag) == before


def test_a_further_manifest_of_an_unknown_algorithm_is_a_doubt_and_no_fault(tmp_path, not_ok):
    put(make_bag(tmp_path / "bag", ["a"]) / "manifest-whirlpool.txt", line_for(b"other", "sha512"))

    assert not_ok("bag", exits=3) == {"manifest-whirlpool.txt": "unverifiable"}
