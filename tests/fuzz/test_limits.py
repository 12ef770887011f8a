"""Past the limits of docs/reference/limits.md the real command refuses clearly, within 1 GB."""

import gzip
import hashlib
import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.cli import PROGRAM

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the address space"),
]

SUM = hashlib.sha256(b"a").hexdigest()
LINE, ROWS = f"{SUM}  a.tar\n", f"path,sha256\na.tar,{SUM}\n"
RECORD = json.dumps({"path": "a.tar", "sha256": SUM})
CHECK = "check {}"
EXPECTED = "check good.csv --expected {}"
PROFILE = "check good.csv --profile {}"
LOG = "windows good.csv --from-log {}"
PLAN = "repair good.csv --plan {}"


def sparse(start=""):
    def write(path):
        path.write_text(start)
        os.truncate(path, 2 * 10**9)

    return write


def text(start, piece, times, end=""):
    return lambda path: path.write_text(start + piece * times + end)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"\n" * (1 << 24), 6) * 32)


def capped(folder, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))  # stops a runaway; it times nothing

    done = subprocess.run(
        [*PROGRAM, *command.split()], cwd=folder, preexec_fn=cap, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.tar").write_text("a")
    (tmp_path / "good.csv").write_text(ROWS)
    return tmp_path


CASES = [
    (CHECK, "cache.json", sparse(), 1, "filled with zeros"),
    (CHECK, "cache.jsonl", sparse(f"{RECORD}\n" * 2), 1, "filled with zeros"),
    (CHECK, "cache.csv", sparse(ROWS + '"open\n'), 1, "torn record"),
    (CHECK, "cache.json", text('{"a": "', "x", 20 << 20), 2, "16 MiB, the limit"),
    (CHECK, "cache.jsonl", text(f"{RECORD}\n" * 2, "x", 40 << 20), 2, "16 MiB, the limit"),
    (CHECK, "cache.json", text("", "[", 10**6), 2, "nested too deeply"),
    (CHECK, "SHA256SUMS", sparse(), 2, "only zero bytes"),
    (CHECK, "SHA256SUMS", text(LINE, "x", 40 << 20), 1, "65,536"),
    (EXPECTED, "package-lock.json", sparse(), 2, "64 MiB, the limit"),
    (EXPECTED, "package-lock.json", text("", '{"dependencies":', 10**5), 2, "nested too deeply"),
    (EXPECTED, "uv.lock", text("a", ".a", 10**5, " = 1"), 2, "nested too deeply"),
    (PROFILE, "p.toml", sparse(), 2, "1 MiB, the limit"),
    (PROFILE, "p.toml", text("a = ", "[", 10**5), 2, "nested too deeply"),
    (PROFILE, "p.toml", text("a", '."a"', 10**5, " = 1"), 2, "nested too deeply"),
    (LOG, "agent.log", sparse(), 2, "16 MiB, the limit"),
    (LOG, "agent.log", text("start", " -", 9 << 20), 2, "16 MiB, the limit"),
    (LOG, "agent.log.gz", gzip_bomb, 2, "250 times its size"),
    (PLAN, "plan.json", sparse(), 2, "not a plan"),
    (PLAN, "plan.json", sparse('{"format": 1,'), 2, "too large for the memory"),
    (PLAN, "plan.json", text('{"plan":', "[", 10**6), 2, "not a plan"),
]


@pytest.mark.parametrize(("command", "name", "write", "exits", "words"), CASES)
def test_past_a_limit_the_answer_names_it(folder, command, name, write, exits, words):
    write(folder / name)
    code, said = capped(folder, command.format(name))
    (folder / name).unlink()
    assert (code, words in said) == (exits, True), said


def test_a_decompression_bomb_is_left_undecided(folder):
    bomb = gzip.compress(bytes(1 << 24)) * 1024  # 16 GiB, and cut off at its end
    (folder / "bomb.gz").write_bytes(bomb[:-4])
    (folder / "cut.gz").write_bytes(gzip.compress(SUM.encode())[:-4])
    names = ("bomb.gz", "cut.gz")
    sums = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in names}
    (folder / "cache.json").write_text(json.dumps(sums))
    _, said = capped(folder, "check cache.json --deep --all --format json")
    causes = {entry["key"]: entry["cause"] for entry in json.loads(said)["entries"]}
    assert causes == {"bomb.gz": None, "cut.gz": "truncated"}


@pytest.mark.parametrize("jobs", [1, 32])
def test_an_ordinary_check_works_under_the_cap(folder, jobs):
    for number in range(2000):
        (folder / f"{number}.bin").write_text("a")
    (folder / "SHA256SUMS").write_text("".join(f"{SUM}  {n}.bin\n" for n in range(2000)))
    code, said = capped(folder, f"check SHA256SUMS --jobs {jobs} --format json")
    assert (code, json.loads(said)["counts"]) == (0, {"ok": 2000})
