"""Several expected hashes for one entry."""

import hashlib
import json

import pytest

from inspector.model.digest import Digest
from inspector.model.entry import Entry
from inspector.triage.evidence.expected import Expectations
from tests.support.npm_cache import REGISTRY, sri, tarball_path
from tests.support.scenes import payload, put

GOOD, OTHER = payload("good"), payload("other")
NAME, URL = "a@1.0.0", REGISTRY + tarball_path("a")


def digest(data, algorithm="sha512"):
    return Digest(algorithm, hashlib.new(algorithm, data).hexdigest())


def line(data, algorithm="sha512", name=NAME):
    return f"{digest(data, algorithm).hex}  {name}\n"


def lock(*contents, **fields):
    package = {"version": "1.0.0", "integrity": " ".join(map(sri, contents)), **fields}
    return json.dumps({"lockfileVersion": 3, "packages": {"node_modules/a": package}})


def asked(tmp_path, lists, recorded=None):
    """The expected hash of one entry, and the warning."""
    for name, text in lists.items():
        put(tmp_path / name, text)
    expectations = Expectations([str(tmp_path / name) for name in lists])
    found = expectations.of(Entry(NAME, NAME, recorded, f"{tmp_path}/cache/file", source=URL))
    return found, expectations.warning


@pytest.mark.parametrize(
    "lists",
    [
        {"one": line(GOOD) + line(OTHER)},
        {"one.json": json.dumps([{"path": NAME, "sha512": sri(d)} for d in (GOOD, OTHER)])},
        {"one": line(GOOD), "SHA512SUMS": line(OTHER)},
        {"one": line(GOOD), "cache/two": line(OTHER, name="file")},
        {"one": line(GOOD, name=f"up/{NAME}"), "two": line(OTHER, name=f"up/{NAME}")},
        {"one": line(GOOD) + line(GOOD, "md5"), "two": line(OTHER, "md5")},
        {"one": line(GOOD), "two": lock(OTHER)},
        {"one": lock(GOOD, resolved=URL), "two": lock(OTHER)},
        {"one": lock(GOOD, OTHER)},
    ],
    ids=[
        "in a manifest",
        "in an index",
        "two lists",
        "by name and by path",
        "under a prefix",
        "in the weaker algorithm",
        "a list and a lock file",
        "two lock files",
        "in one integrity",
    ],
)
def test_lists_that_disagree_settle_nothing(tmp_path, lists):
    warning = f"The expected hashes disagree about {NAME}, so they settle nothing there."

    assert asked(tmp_path, lists) == (None, warning)


def test_lists_that_agree_raise_no_warning(tmp_path):
    lists = {"one": line(GOOD) * 2, "two": lock(GOOD), "three": line(GOOD, name=URL)}

    assert asked(tmp_path, lists) == (digest(GOOD), "")


@pytest.mark.parametrize(
    ("recorded", "chosen", "warns"),
    [
        (None, "sha512", True),
        (digest(OTHER, "md5"), "md5", True),
        (digest(GOOD, "sha512"), "md5", False),
    ],
    ids=["the strongest", "the one that contradicts the record", "the record carries the other"],
)
def test_of_two_algorithms_neither_is_dropped_in_silence(tmp_path, recorded, chosen, warns):
    lists = {"SHA512SUMS": line(GOOD), "MD5SUMS": line(GOOD, "md5")}

    found, warning = asked(tmp_path, lists, recorded)

    assert found == digest(GOOD, chosen)
    assert warning.startswith("Only one of several") if warns else warning == ""


def test_a_bare_hash_does_not_disagree_with_one_of_a_rarer_algorithm(tmp_path):
    lists = {"one": line(GOOD, "sha256"), "SHA3-256SUMS": line(GOOD, "sha3_256")}

    assert asked(tmp_path, lists)[1].startswith("Only one of several")


def test_a_namesake_in_another_list_does_not_dispute_a_whole_name(tmp_path):
    lists = {"one": line(GOOD, name="/srv/a/x"), "two": line(OTHER, name="x")}
    for name, text in lists.items():
        put(tmp_path / name, text)

    found = Expectations([str(tmp_path / name) for name in lists]).of(Entry("id", "/srv/a/x"))

    assert found == Digest("", digest(GOOD).hex)


def test_a_list_or_a_line_that_could_not_be_used_is_named(tmp_path):
    tiger = f"TIGER ({NAME}) = {'ab' * 24}\n"
    lists = {"one": line(GOOD), "two": line(OTHER, name="b") + tiger}

    assert asked(tmp_path, lists)[1] == (
        f"An expected list names {NAME} with no hash that can be used. "
        f"No name in {tmp_path}/two matches an entry, so it settled nothing."
    )


def test_a_disputed_file_is_neither_confirmed_nor_repaired_and_the_rest_are_settled(cli):
    for name in ("a", "b"):
        put(f"files/{name}", GOOD)
    put("one", line(GOOD, name="a") + line(GOOD, name="b"))
    put("two", line(OTHER, name="a"))
    args = "files", "--expected", "one", "--expected", "two"

    assert cli.verdicts(*args, exits=3) == {"a": "unverifiable", "b": "ok"}
    ran = cli("repair", *args, "--only-copies", "--yes", exits=3)
    assert "disagree about a," in ran.out
    assert cli.verdicts("files", "--expected", "one") == {"a": "ok", "b": "ok"}
