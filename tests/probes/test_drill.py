"""`drill` fails naive agents for the right reasons, and passes careful ones."""

import os
import sys
from pathlib import Path

import pytest

from inspector.probes.drill.inspection import Cache
from inspector.probes.drill.server import Served
from inspector.stores.base import StoreOptions
from tests.support.cli import PROGRAM, require_tool
from tests.support.scenes import put, put_json, sha256

ROOT = Path(__file__).parents[2]
NAIVE = ROOT / "examples/naive_agent.py"
TRIALS = ["clean", "cut", "killed", "changed", "concurrent"]
LIBRARY = "import sys; from inspector.cache import VerifiedCache as C; C('c').fetch(sys.argv[1])"


def drill(cli, *command, exits):
    trials = cli("drill", "c", "--format", "json", "--", *command, "{url}", exits=exits).json
    assert [trial["trial"] for trial in trials["trials"]] == TRIALS
    return {trial["trial"]: f"{trial['result']}: {trial['proof']}" for trial in trials["trials"]}


def assert_fails_as_naive_agents_do(found):
    assert found["clean"].startswith("pass")
    for trial in ("cut", "killed"):
        assert found[trial].startswith("fail")
        assert "is that of the first 512 KiB of 1 MiB" in found[trial]
    assert "old version: the agent never asked the origin" in found["changed"]
    assert found["concurrent"].startswith("fail")


@pytest.mark.slow
def test_a_naive_python_agent_fails(cli):
    assert_fails_as_naive_agents_do(drill(cli, sys.executable, NAIVE, "c", exits=1))


@pytest.mark.slow
def test_a_naive_node_agent_fails(cli):
    found = drill(cli, require_tool("node"), ROOT / "tests/probes/agents/naive.mjs", "c", exits=1)

    assert_fails_as_naive_agents_do(found)
    assert "on the run after the kill" in found["killed"].lower()


@pytest.mark.slow
def test_a_download_with_no_index_fails_where_it_leaves_half_a_file(cli):
    curl = (require_tool("curl"), "-sS", "--create-dirs", "--output-dir", "c", "-O")

    found = drill(cli, *curl, exits=1)

    assert [found[trial][:4] for trial in TRIALS] == ["pass", "fail", "fail", "pass", "pass"]
    assert "under its final name" in found["cut"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        (*PROGRAM, "fetch", "c"),
        (*PROGRAM, "fetch", "--checksum-only", "c"),
        (sys.executable, "-c", LIBRARY),
    ],
    ids=["fetch", "checksums only", "library"],
)
def test_the_verified_cache_passes(cli, command):
    assert {proof[:4] for proof in drill(cli, *command, exits=0).values()} == {"pass"}


@pytest.mark.slow
def test_the_typescript_writer_passes(cli):
    built = ROOT / "clients/typescript/dist/fetch.js"
    if not built.exists() and not os.environ.get("REQUIRE_REAL_TOOLS"):
        pytest.skip("the TypeScript client is not built")

    found = drill(cli, require_tool("node"), built, "c", exits=0)

    assert {proof[:4] for proof in found.values()} == {"pass"}


@pytest.mark.parametrize(
    ("script", "why"),
    [("pass", "holds no whole"), ("raise KeyError('token')", "exited 1 (KeyError: 'token')")],
)
def test_an_agent_that_caches_nothing_does_not_pass(cli, script, why):
    found = drill(cli, sys.executable, "-c", script, exits=1)

    assert why in found["clean"]
    assert found["cut"].startswith("skip")


def test_an_agent_that_hangs_is_ended(cli):
    ran = cli("drill", "c", "--timeout", "0.2s", "--", "sh", "-c", "sleep 60 # {url}", exits=1)

    assert "did not end within 0.2 s" in ran.out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("used", "--", "touch", "ran", "{url}"), "already holds"),
        (("c", "--", "touch", "ran"), "holds no {url}"),
        (("c", "--", "no-such-agent", "{url}"), "Cannot run no-such-agent"),
    ],
)
def test_what_cannot_be_drilled_is_refused_before_anything_runs(cli, args, cause):
    put("used/model.bin", b"precious")

    assert cause in cli("drill", *args, exits=2).err
    assert not os.path.exists("ran")


BY_HASH_OF_URL = """
import hashlib, json, os, shutil, sys, urllib.request
os.makedirs("c", exist_ok=True)
name = "c/" + hashlib.sha256(sys.argv[2].encode()).hexdigest()
with urllib.request.urlopen(sys.argv[2]) as response:
    if sys.argv[1] == "in place":
        with open(name, "wb", buffering=0) as file:
            shutil.copyfileobj(response, file, 4096)
        sys.exit(bool(response.length))
    data = response.read()
facts = {"url": sys.argv[2], "sha256": hashlib.sha256(data).hexdigest()}
for ending, content in ((".body", data), (".json", json.dumps(facts).encode())):
    with open(f"{name}.{os.getpid()}.tmp", "wb") as file:
        file.write(content)
    os.replace(file.name, name + ending)
"""


@pytest.mark.slow
def test_files_count_under_any_name_and_in_a_layout_that_we_cannot_read(cli):
    found = drill(cli, sys.executable, "-c", BY_HASH_OF_URL, "in place", exits=1)
    assert all("under its final name" in found[trial] for trial in ("cut", "killed"))

    os.rename("c", "first")
    drill(cli, sys.executable, "-c", BY_HASH_OF_URL, "carefully", exits=0)


def test_a_shortened_hash_is_recognised(tmp_path):
    served = Served("a.bin", "")
    put_json(index := tmp_path / "c/cache.json", {"a.bin": {"hash": sha256(served.data)[:16]}})
    contents = Cache(str(index), StoreOptions(), None).look_for(served)
    assert contents.whole
    assert not contents.faults
