"""A terminal that closes, or a kill, while worker processes or a repair are at work."""

import fcntl
import os
import signal
import sys
import termios

import pytest

from tests.safety.processes import at_journal_points, held, run, start
from tests.safety.scene import Scene, temporary_files
from tests.support.cli import until
from tests.support.scenes import sha256

pytestmark = pytest.mark.usefixtures("no_waiting")

ENTRIES = 4200


@pytest.fixture(scope="module")
def large_store(tmp_path_factory):
    """Enough entries for worker processes, and sparse files that keep them busy for minutes."""
    folder = tmp_path_factory.mktemp("large")
    with open(folder / "0", "wb") as file:
        file.truncate(256 << 20)
    for number in range(1, ENTRIES):
        os.link(folder / "0", folder / str(number))
    lines = (f"{sha256(b'%d' % number)}  {number}\n" for number in range(ENTRIES))
    (folder / "SHA256SUMS").write_text("".join(lines))
    return folder / "SHA256SUMS"


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("check", signal.SIGKILL),
        pytest.param("check", signal.SIGHUP, marks=pytest.mark.slow),
        pytest.param("check", signal.SIGINT, marks=pytest.mark.slow),
        pytest.param("repair", signal.SIGHUP, marks=pytest.mark.slow),
        pytest.param("repair", signal.SIGKILL, marks=pytest.mark.slow),
        pytest.param("watch", signal.SIGHUP, marks=pytest.mark.slow),
    ],
)
def test_no_worker_outlives_its_command(large_store, command, ending):
    process = start(command, large_store, "--jobs", "2", *["--yes"] * (command == "repair"))
    until(lambda: len(process.group()) >= 3, seconds=60)
    try:
        process.signal(ending).wait()
        until(lambda: not process.group(), seconds=10)
    finally:
        for left in process.group():
            os.kill(left, signal.SIGKILL)


def test_a_closed_terminal_stops_a_repair_in_order(tmp_path, state, monkeypatch):
    monkeypatch.setattr("inspector.repair.execute.actions.CHUNK_ACTIONS", 1)
    scene = Scene(tmp_path)
    old, new = scene.entries(), scene.repaired()

    def on_a_terminal_that_closes():
        outer, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSCTTY, 0)
        for descriptor in (0, 1, 2):
            os.dup2(inner, descriptor)
        sys.stdout = sys.stderr = open(inner, "w", 1)  # noqa: SIM115
        terminal = open(outer, "rb")  # noqa: SIM115
        at_journal_points(lambda point: point == "after announced" and terminal.close())

    run("repair", *scene.args, "--yes", before=on_a_terminal_that_closes, exits=None)
    assert run("history", scene.index, "--format", "json").json["runs"][0]["state"] == "stopped"
    assert all(entry in (old[key], new[key]) for key, entry in scene.entries().items())
    assert scene.entries() not in (old, new)
    assert temporary_files(scene.store, state) == []
    run("repair", *scene.args, "--resume")
    assert scene.entries() == new


def test_under_nohup_a_repair_goes_on(scene, monkeypatch):
    monkeypatch.setattr("inspector.repair.execute.actions.CHUNK_ACTIONS", 1)

    def as_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        at_journal_points(lambda _: os.kill(os.getpid(), signal.SIGHUP))

    run("repair", *scene.args, "--yes", before=as_nohup)
    assert scene.entries() == scene.repaired()


def test_a_killed_repair_leaves_no_lock(scene):
    held("repair", *scene.args, "--yes").signal().wait(-signal.SIGKILL)
    assert "interrupted" in run("repair", *scene.args, "--yes", exits=2).err
    run("repair", *scene.args, "--resume")
    assert scene.entries() == scene.repaired()
