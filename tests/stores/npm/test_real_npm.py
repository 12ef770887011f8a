"""The real npm fills the cache from a registry on loopback."""

import shlex

import pytest

from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.npm_cache import Npm, publish, tarball
from tests.support.scenes import payload, rot

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with ScriptedOrigin(default=Reply(headers={"Cache-Control": "max-age=3600"})) as server:
        publish(server, "left", "@scope/right")
        server.objects["files/extra.tgz"] = tarball("extra")
        yield server


def faults(cli, *args):
    found = cli.verdicts(*args, exits=1)
    return {key: verdict for key, verdict in found.items() if verdict != "ok"}


def test_damage_is_found_and_npm_works_from_the_repaired_cache(tmp_path, server, cli):
    npm = Npm(tmp_path, server)
    server.always("moved.tgz", Reply(status=301, redirect=server.url_of("files/extra.tgz")))
    (npm.project / "local.tgz").write_bytes(tarball("local"))
    npm("install", "left", "@scope/right", server.url_of("moved.tgz"), "./local.tgz")
    home, lock = npm.cache.home, npm.project / "package-lock.json"
    healthy = cli.check(home, "--expected", lock)
    assert {"left@1.0.0", "@scope/right@1.0.0", "left (packument)"} <= set(healthy)
    assert all(entry["confirmed"] for entry in healthy.values())
    cli.check(home, "--online")
    cli.check(home, "--origin", server.url)

    rot(npm.cache.content(tarball("left")), lambda data: data[:5000])
    rot(npm.cache.content(tarball("@scope/right")))
    assert faults(cli, home) == {"left@1.0.0": "damaged", "@scope/right@1.0.0": "damaged"}

    plan = cli("repair", home, "--match", "left@*", "--yes", exits=1).out
    npm(*shlex.split(plan[plan.index("npm cache add") :].splitlines()[0])[1:])
    cli("repair", home, "--online", "--yes")
    server.stop()
    npm("ci", "--offline")
    assert (npm.project / "node_modules/left/data.bin").read_bytes() == payload("left1.0.0")
    cli.check(home)


def test_the_poison_that_npm_cache_verify_passes_is_found_and_cured(tmp_path, server, cli):
    npm, url = Npm(tmp_path, server), server.url_of("files/extra.tgz")
    kept = server.default.headers
    server.script("left", Reply(framing="none", cut_at=80, headers=kept))
    server.script("@scope/right", Reply(body=b"<html><title>Sign in</title>", headers=kept))
    server.always("files/extra.tgz", Reply(framing="none", cut_at=9000, headers=kept))
    for wanted in ("left", "@scope/right", url):
        npm("cache", "add", wanted, works=False)
    server.always("files/extra.tgz", server.default)
    assert "Corrupted" not in npm("cache", "verify")
    npm("install", url, works=False)

    found = faults(cli, npm.cache.home)
    cli("repair", npm.cache.home, "--yes")

    assert list(found.values()) == ["poisoned"] * 3
    assert {key.split()[0] for key in found} == {"left", "@scope/right", url}
    npm("install", "left", "@scope/right", url)
    cli.check(npm.cache.home)
