"""The real client fills the cache from a hub on loopback."""

import shlex

import pytest

from tests.support.http_origin import ScriptedOrigin
from tests.support.hub_cache import COMMIT, FILES, WEIGHTS, publish, run_hf
from tests.support.scenes import rot

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with ScriptedOrigin() as server:
        publish(server)
        yield server


def run_the_plans_commands(plan, server, home, **variables):
    commands = [
        line[line.index("hf download") :] for line in plan.splitlines() if "hf down" in line
    ]
    assert commands
    for command in commands:
        words = shlex.split(command.replace("REPO_ID", "org/net"))
        run_hf(server, home, *words[1:], **variables)


@pytest.mark.parametrize("variables", [{}, {"HF_HUB_DISABLE_SYMLINKS": "1"}], ids=["links", "none"])
def test_damage_is_found_and_the_client_works_from_the_repaired_cache(
    tmp_path, server, cli, variables
):
    home = tmp_path / "home"
    run_hf(server, home, "download", "org/net", **variables)
    assert cli.verdicts(home) == {f"org/net/{name}": "ok" for name in FILES}
    repo = home / "hub/models--org--net"
    rot(weights := repo / "snapshots" / COMMIT / "model.bin", lambda data: data[:5000])
    (repo / "refs/main").write_text("")

    found = cli.check(home, exits=1)
    run_the_plans_commands(cli("repair", home, "--yes").out, server, home, **variables)

    assert found["org/net/model.bin"]["cause"] == "truncated"
    assert found["org/net/refs/main"]["cause"] == "empty"
    assert COMMIT in run_hf(server, home, "download", "org/net", HF_HUB_OFFLINE="1")
    assert weights.read_bytes() == WEIGHTS
    assert set(cli.verdicts(home).values()) == {"ok"}


def test_the_clients_verifier_passes_a_blob_that_we_refetched(tmp_path, server, cli, monkeypatch):
    home = tmp_path / "home"
    run_hf(server, home, "download", "org/net")
    rot(home / "hub/models--org--net/snapshots" / COMMIT / "config.json", lambda data: data[:4])
    monkeypatch.setenv("HF_ENDPOINT", server.url)

    cli("repair", home, "--online", "--yes")

    run_hf(server, home, "cache", "verify", "org/net", "--fail-on-missing-files")


def test_a_local_dir_is_checked_and_the_client_fills_it_again(tmp_path, server, cli):
    home, folder = tmp_path / "home", tmp_path / "net"
    run_hf(server, home, "download", "org/net", "--local-dir", folder)
    assert cli.verdicts(folder) == dict.fromkeys(FILES, "ok")
    rot(folder / "model.bin")

    assert cli.verdicts(folder, exits=1)["model.bin"] == "damaged"
    run_the_plans_commands(cli("repair", folder, "--yes").out, server, home)

    assert (folder / "model.bin").read_bytes() == WEIGHTS
    assert cli.verdicts(folder) == dict.fromkeys(FILES, "ok")
