"""The command that `check` names does something, or what it needs is said."""

import gzip
import os
import shlex

import pytest

from tests.support.scenes import INCIDENT, LATER, payload, put, put_json, sha256

A = payload("a")
ARCHIVE = gzip.compress(A, mtime=0)


def ending(cli, *args, exits=1):
    found = cli("check", *args, "--format", "json", exits=exits).json
    shown = cli("check", *args, exits=exits).out
    assert shown.endswith(f"Next: {found['next']}\n")
    assert not found.get("needs") or found["needs"] in shown
    return shlex.split(found["next"])[1:], found.get("needs")


def planned(cli, words):
    return [action["key"] for action in cli(*words, "--format", "json").json["actions"]]


@pytest.fixture(params=["only copy", "missing"])
def store(request, cli):
    """A store whose one fault a plain repair skips, and the option that takes it all the same."""
    put("store/whole.gz", ARCHIVE)
    put("mirror/whole.gz", ARCHIVE)
    if request.param == "only copy":
        put("store/a.gz", ARCHIVE[:9000])
        return "store", "--only-copies"
    put("store/SHA256SUMS", f"{sha256(ARCHIVE)}  whole.gz\n{sha256(ARCHIVE)}  a.gz\n", LATER)
    return "store/SHA256SUMS", "--verdict missing"


def test_an_origin_is_asked_for_where_a_plain_repair_would_skip_everything(cli, store):
    path, option = store
    put("mirror/a.gz", ARCHIVE)

    words, needs = ending(cli, path)

    assert (words[0], *words[-2:]) == ("repair", "--origin", "FOLDER_OR_URL")
    assert option in needs
    assert planned(cli, [*words[:-1], "mirror"]) == ["a.gz"]
    assert ending(cli, *words[1:-1], "mirror") == ([*words[:-1], "mirror"], None)


def test_where_the_origin_cannot_help_the_option_that_is_needed_is_named(cli, store):
    path, option = store
    os.unlink("mirror/whole.gz")
    put("mirror/other", A)

    words, needs = ending(cli, path, "--origin", "mirror", "--family", "content")

    assert option in shlex.join(words)
    assert option in needs
    assert planned(cli, words) == ["a.gz"]


@pytest.mark.parametrize("name", ["a.crdownload", ".a.tar.Xk3fQz", "a.part"])
def test_the_command_for_the_remains_of_a_transfer_evicts_them(cli, name):
    put(f"store/{name}", b"half", INCIDENT)

    words, _ = ending(cli, "store", exits=0)

    assert planned(cli, words) == [name]


def test_no_repair_is_named_for_a_fault_that_none_can_mend(cli):
    put("store/a", A)
    put("store/index.jsonl", f'{{"path": "a", "sha256": "{sha256(A)}"}}\n{{"path": "b", "sh', LATER)

    words, needs = ending(cli, "store/index.jsonl")

    assert words[0] == "explain"
    assert "restore or edit the file" in needs
    cli(*words, exits=1)


def test_one_repairable_entry_is_found_behind_many_that_are_not(cli):
    for number in range(120):
        put(f"store/{number}.gz", ARCHIVE[:9000])
    put("store/z.part", b"half", INCIDENT)

    assert ending(cli, "store") == (["repair", "store"], None)


def test_recorded_sources_are_used_before_an_origin_is_asked_for(cli, tmp_path):
    put("mirror/a.gz", ARCHIVE)
    put("store/a.gz", ARCHIVE[:9000])
    record = {"sha256": sha256(ARCHIVE[:9000]), "url": (tmp_path / "mirror/a.gz").as_uri()}
    put_json("store/index.json", {"a.gz": record})

    words, _ = ending(cli, "store/index.json")

    assert words[-1] == "--online"
    assert planned(cli, words) == ["a.gz"]
