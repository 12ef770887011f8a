"""A plan says what stands in its way, and its command applies that very plan."""

import os
import shlex

import pytest

from tests.support.npm_cache import Cacache, tarball
from tests.support.scenes import put, rot, snapshot


@pytest.fixture(autouse=True)
def damaged(cli, tmp_path):
    rot(Cacache(tmp_path / "store").fetched("https://example.test/x.tgz", tarball("x")))


def test_the_printed_command_keeps_the_options_that_shaped_the_plan(cli):
    options = ["--margin", "90s", "--jobs", "1", "--limit-rate", "5000000", "--quarantine", "held"]
    words = shlex.split(cli("repair", "store", *options).out.partition("To apply it: ")[2])

    assert words == ["cache-inspector", "repair", "store", *options, "--yes"]
    cli(*words[1:])
    assert os.listdir("held")


def test_a_plan_that_would_be_refused_says_so(cli):
    put("mirror/x.tgz", tarball("x"))

    plan = cli("repair", "store", "--origin", "mirror", "--quarantine", "mirror/held").out

    assert "It would be refused now" in plan


def test_another_stores_plan_is_not_offered(cli):
    put("downloads/x.tgz", tarball("x"))
    cli("repair", "store", "--save-plan", "plan.json")

    assert "was made for" in cli("repair", "downloads", "--plan", "plan.json", exits=2).err


@pytest.mark.parametrize("folder", ["downloads", "mirror"])
def test_a_plan_is_saved_neither_in_the_store_nor_in_the_origin(cli, folder):
    put("downloads/x.tgz", tarball("x")[:40])
    put("mirror/x.tgz", tarball("x"))
    before = snapshot(folder)

    cli("repair", "downloads", "--origin", "mirror", "--save-plan", f"{folder}/plan.json", exits=2)

    assert snapshot(folder) == before


def test_a_plan_warns_that_it_evicts_for_want_of_the_origin(cli):
    put("wrong/other", b"x")

    assert "gave no replacement" in cli("repair", "store", "--origin", "wrong").out
    assert "gave no replacement" not in cli("repair", "store").out


def test_an_origin_that_was_given_is_not_asked_for(cli):
    put("downloads/x.tgz", tarball("x")[:40])
    put("mirror/other", b"x")

    plan = cli("repair", "downloads", "--origin", "mirror").out

    assert "The origin has no such file. --only-copies evicts it" in plan


def test_an_origin_is_asked_for_before_an_only_copy_is_given_up(cli):
    put("downloads/x.tgz", tarball("x")[:40])

    found = cli("check", "downloads", "--online", "--format", "json", exits=1).json

    assert found["next"] == "cache-inspector repair downloads --origin FOLDER_OR_URL"


def test_purge_speaks_json(cli):
    cli("repair", "store", "--yes")

    asked = cli("purge", "store", "--format", "json").json
    done = cli("purge", "store", "--yes", "--format", "json").json

    assert (asked["freed_bytes"], asked["runs"][0]["state"]) == (0, "finished")
    assert (done["freed_bytes"] > 0, done["runs"][0]["state"]) == (True, "purged")
