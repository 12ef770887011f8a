"""Output that nobody reads, and Ctrl-C before a command has begun."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.safety.processes import run
from tests.safety.scene import SOUND, Scene, right
from tests.support.cli import PROGRAM
from tests.support.http_origin import ScriptedOrigin

pytestmark = pytest.mark.usefixtures("no_waiting", "no_syncs")

SCRIPT = [str(Path(sys.executable).with_name("cache-inspector"))]


def unread(*descriptors):
    """For `before`: these become pipes whose reader has gone."""

    def redirect():
        reading, writing = os.pipe()
        os.close(reading)
        for descriptor in descriptors:
            os.dup2(writing, descriptor)

    return redirect


def on_a_full_disk():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


@pytest.mark.parametrize("output", ["table", "json"])
@pytest.mark.parametrize("damaged", [False, True])
def test_a_check_that_nobody_reads_exits_by_what_it_found(tmp_path, damaged, output):
    scene = Scene(tmp_path, damaged=damaged)
    ran = run("check", *scene.args, "--all", "--format", output, before=unread(1), exits=damaged)

    assert ran.err == ""


@pytest.mark.parametrize("output", ["table", "csv"])
def test_work_is_done_though_nobody_reads_of_it(scene, output):
    def unheard(*words):
        run(*words, *scene.args, "--format", output, before=unread(1, 2))

    old = scene.entries()
    unheard("repair", "--yes")
    assert scene.entries() == scene.repaired()
    unheard("undo", "--yes")
    assert scene.entries() == old
    unheard("purge", "--yes")
    assert run("history", scene.index, "--format", "json").json["runs"][0]["state"] == "purged"
    unheard("windows", "--add", "--since", "1h ago", "--reason", "unheard")
    assert "unheard" in run("windows", *scene.args).out


@pytest.mark.slow
def test_so_are_a_rescue_and_a_fetch(tmp_path):
    scene, saved, copy = Scene(tmp_path, damaged=False), tmp_path / "saved", tmp_path / "copy"
    (scene.origin / SOUND[0]).unlink()
    run("rescue", *scene.args, "--to", saved, before=unread(1, 2))
    assert (saved / SOUND[0]).read_bytes() == right(SOUND[0])

    with ScriptedOrigin({"a.bin": b"whole"}) as server:
        run(
            "fetch", tmp_path / "cache", server.url + "a.bin", "--output", copy, before=unread(1, 2)
        )
    assert copy.read_bytes() == b"whole"


def test_a_refusal_that_nobody_reads_still_exits_2(tmp_path):
    run("check", tmp_path / "absent", before=unread(1, 2), exits=2)


def test_a_watch_ends_with_its_reader(scene):
    run("watch", *scene.args, before=unread(1), exits=141)


def test_output_lost_to_a_full_disk_stops_no_repair_and_is_no_success(scene):
    ran = run("repair", *scene.args, "--yes", before=on_a_full_disk, exits=2)

    assert "The output is incomplete: No space left" in ran.err
    assert scene.entries() == scene.repaired()


@pytest.mark.slow
def test_a_repair_needs_no_standard_streams(scene):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *PROGRAM, "repair", *scene.args, "--yes"]

    assert subprocess.run(command).returncode == 0
    assert scene.entries() == scene.repaired()


INTERRUPTER = """import atexit, os, sys
def interrupt():
    os.kill(os.getpid(), 2)
class Finder:
    def find_spec(self, name, *_):
        if name == {moment!r}:
            sys.meta_path.remove(self)
            interrupt()
sys.meta_path.insert(0, Finder())
if {moment!r} == "exit":
    atexit.register(lambda: [interrupt(), interrupt()])
"""


def interrupted_at(moment, command, folder, handling=signal.SIG_DFL):
    """Runs with a real SIGINT as the module `moment` is first looked for, or at its "exit"."""
    (folder / "sitecustomize.py").write_text(INTERRUPTER.format(moment=moment))
    done = subprocess.run(
        command,
        env=os.environ | {"PYTHONPATH": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, handling),
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stderr.strip()


@pytest.mark.parametrize(
    ("program", "moment"),
    [
        (SCRIPT, "signal"),
        (SCRIPT, "inspector.cli"),
        (SCRIPT, "inspector.cli.commands.check"),
        (SCRIPT, "tabulate"),
        (PROGRAM, "inspector.__main__"),
        ([sys.executable, "-Bminspector"], "click"),
        (PROGRAM, "exit"),
    ],
)
def test_ctrl_c_is_quiet_from_the_first_import_to_the_exit(tmp_path, program, moment):
    command = [*program, "check", Scene(tmp_path, damaged=False).index, "--all"]

    assert interrupted_at(moment, command, tmp_path) == (130, "")


def test_a_ctrl_c_that_the_shell_ignores_stays_ignored(tmp_path):
    assert interrupted_at("click", [*SCRIPT, "--version"], tmp_path, signal.SIG_IGN) == (0, "")


def test_a_program_that_imports_us_keeps_its_own_ctrl_c(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/__init__.py").write_text("import inspector.cli")
    (tmp_path / "agent/__main__.py").write_text(
        "import signal\nassert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    )

    assert interrupted_at("", [sys.executable, "-m", "agent", "inspector"], tmp_path) == (0, "")
