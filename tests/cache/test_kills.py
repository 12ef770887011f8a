"""SIGKILL anywhere in a download leaves only entries that are complete and verified."""

import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

import inspector.cache
from inspector.cache import VerifiedCache
from inspector.stores.base import StoreOptions
from inspector.stores.verified import VerifiedStore
from tests.cache.writers import DATA, HERE, OTHER, files, held, node, outcomes, sql
from tests.support.http_origin import Reply
from tests.support.seeds import dice

KILLS = int(os.environ.get("DOWNLOAD_KILLS", 200))
PHASES = {
    "making the cache",
    "before the transfer",
    "before the first byte",
    "midway",
    "received, not promoted",
    "promoted, not recorded",
    "recorded",
}


def in_python(root, url, fatal):
    """Fetch in a forked child that SIGKILLs itself at the `fatal`th line of the cache's code."""
    folder, steps = os.path.dirname(inspector.cache.__file__), 0

    def trace(frame, event, _):
        nonlocal steps
        steps += event == "line"
        if fatal and steps == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace if frame.f_code.co_filename.startswith(folder) else None

    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            sys.settrace(trace)
            VerifiedCache(root).fetch(url)
            if fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            os.write(writing, b"%d" % steps)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        return pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def in_typescript(root, url, fatal):
    ran = subprocess.run(node(HERE / "killed.mjs", root, url, fatal), stdout=subprocess.PIPE)
    return ran.stdout, ran.returncode


def spread(steps, count, seed):
    """A seeded step in each of `count` equal stretches, so that no short phase is passed over."""
    chance = dice(seed)
    return [1 + int((stretch + chance.random()) * steps / count) for stretch in range(count)]


def phase_of(root, earlier):
    """Where the kill landed, by what it left. `earlier` entries were there before."""
    if not (root / "verified-cache.db").exists() or not sql(root, "SELECT 1 FROM sqlite_master"):
        return "making the cache"
    if len(outcomes(root)) == earlier:
        return "before the transfer"
    if len(held(root)) > earlier:
        return "recorded"
    if len(files(root, "objects")) > earlier:
        return "promoted, not recorded"
    size = sum(file.stat().st_size for file in files(root, "tmp"))
    return {0: "before the first byte", len(DATA): "received, not promoted"}.get(size, "midway")


@pytest.mark.slow
@pytest.mark.parametrize("run", [in_python, in_typescript])
def test_no_kill_leaves_a_bad_entry(run, origin, tmp_path):
    url, phases = origin.url_of("a.bin"), Counter()

    def staged(name, earlier):
        """No cache at all, or one that holds the object's previous version."""
        if earlier:
            origin.default = Reply(body=OTHER, headers={"ETag": '"old"'})
            VerifiedCache(tmp_path / name).fetch(url)
        origin.default = Reply(headers={"ETag": '"new"'})
        return tmp_path / name

    for earlier in (1, 0):  # staging first also warms up the process that is forked
        steps = int(run(staged(f"count-{earlier}", earlier), url, 0)[0])
        for number, fatal in enumerate(spread(steps, KILLS // 2, seed=earlier)):
            root = staged(f"{earlier}-{number}", earlier)

            assert run(root, url, fatal)[1] == -signal.SIGKILL

            phases[phase := phase_of(root, earlier)] += 1
            recorded = phase == "recorded"
            if phase != "making the cache":
                right = [('"old"', OTHER)] * earlier + [('"new"', DATA)] * recorded
                assert [(row["etag"], row["bytes"]) for row in held(root)] == right
                assert sql(root, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
                spans = list(VerifiedStore(str(root), StoreOptions()).interruptions())
                assert len(spans) == (phase not in ("before the transfer", "recorded"))
            cache = VerifiedCache(root)
            cache.put("another", b"", version="1")
            assert (files(root, "tmp"), len(files(root, "objects"))) == ([], len(held(root)))
            again = cache.fetch(url)
            assert (again.hit, again.read_bytes()) == (recorded, DATA)

    print(dict(phases))
    assert (phases.total(), set(phases)) == (KILLS, PHASES)
