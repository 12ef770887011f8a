"""The real command line as a real process, forked from the tests so that it starts at once."""

import ctypes
import gc
import json
import os
import pkgutil
import select
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from inspector.cli import main
from inspector.repair.journal.file import Journal
from tests.support.cli import Ran, until

OWNER, COLLEAGUE = 54321, 54322
_RAISED = 99
_SET_PARENT_DEATH_SIGNAL = 1
_LAYERS = ("model", "system", "content", "stores.index", "stores.manifest", "triage", "repair")
_MODULES = (
    *(
        f"inspector.cli.commands.{name}"
        for name in ("check", "repair", "history", "watch", "windows")
    ),
    "inspector.workbench.repairs",
    "inspector.workbench.reports.provenance",
    "concurrent.futures.process",
    "encodings.utf_8_sig",
    "humanize",
    "tabulate",
    "blake3",
    "pwd",
)
running = []


@cache
def warm_up():
    """Import it all once. Another user may not be able to read this Python's modules."""
    for layer in _LAYERS:
        package = import_module(f"inspector.{layer}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            with suppress(ImportError):
                import_module(module.name)
    for name in _MODULES:
        import_module(name)


class Process:
    """Runs `work` in a process group of its own. What it returns is the exit code."""

    def __init__(self, work, *, user=None):
        warm_up()
        self._streams = [tempfile.TemporaryFile(), tempfile.TemporaryFile()]  # noqa: SIM115
        self.code = None
        self.pid = os.fork()
        if not self.pid:
            code = _RAISED
            try:
                self._detach(user)
                code = work() or 0
            except BaseException:
                traceback.print_exc()
            finally:
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(code)
        running.append(self)

    def _detach(self, user):
        gc.freeze()
        running.clear()
        os.setsid()
        for number in (signal.SIGHUP, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number, stream in enumerate(self._streams, 1):
            os.dup2(stream.fileno(), number)
        sys.stdout, sys.stderr = (open(n, "w", 1, closefd=False) for n in (1, 2))  # noqa: SIM115
        if user is not None:
            os.chdir("/")
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)
        # Its own children do not inherit this, so a worker that it leaves behind still shows.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)

    @property
    def out(self):
        return os.pread(self._streams[0].fileno(), 1 << 26, 0).decode()

    @property
    def err(self):
        return os.pread(self._streams[1].fileno(), 1 << 26, 0).decode()

    def signal(self, number=signal.SIGKILL):
        os.kill(self.pid, number)
        return self

    def wait(self, exits=None, seconds=60):
        """`exits` is the right exit code, minus the signal that ends it, or None for any."""
        watch = os.pidfd_open(self.pid)
        ended = select.select([watch], [], [], seconds)[0]
        os.close(watch)
        assert ended, f"it hangs\n{self.out}{self.err}"
        self.code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        ran = Ran(self.code, self.out, self.err)
        running.remove(self)
        for stream in self._streams:
            stream.close()
        assert "Traceback" not in ran.err, ran.err
        assert exits in (None, ran.code), f"exited {ran.code}, not {exits}\n{ran.out}{ran.err}"
        return ran

    def group(self):
        """The live processes that it started, and itself."""
        members = []
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, _, group = (path / "stat").read_text().rpartition(") ")[2].split()[:3]
                if int(group) == self.pid and state != "Z":
                    members.append(int(path.name))
        return members


def end_all():
    while running:
        process = running.pop()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.signal()
        os.waitpid(process.pid, 0)


def start(*args, before=None, user=None):
    """`before` is called in the child, to choose where it is to be killed or held."""

    def work():
        if before:
            before()
        return main([str(arg) for arg in args])

    return Process(work, user=user)


def run(*args, exits=0, before=None, user=None):
    return start(*args, before=before, user=user).wait(exits)


def verdicts(*args, exits=0, user=None):
    ran = run("check", *args, "--all", "--format", "json", exits=exits, user=user)
    return {entry["key"]: entry["verdict"] for entry in ran.json["entries"]}


def outcomes(ran):
    return {entry["key"]: entry["outcome"] for entry in ran.json["entries"]}


def at_journal_points(visit):
    """In a child: call `visit` just before and just after each write to the journal."""
    create, write = Journal.create.__func__, Journal._write

    def creating(cls, *arguments):
        visit("before planned")
        journal = create(cls, *arguments)
        visit("after planned")
        return journal

    def writing(self, data, sync):
        line = json.loads(data)["line"]
        visit(f"before {line}")
        write(self, data, sync)
        visit(f"after {line}")

    Journal.create, Journal._write = classmethod(creating), writing


def dying_at(point):
    """For `before`: SIGKILL at the journal point with this name, or this number."""
    seen = []

    def visit(name):
        if point in (name, len(seen)):
            os.kill(os.getpid(), signal.SIGKILL)
        seen.append(name)

    return lambda: at_journal_points(visit)


def held(*args, at="after announced", user=None):
    """A command, stopped at the first such journal point until it is sent SIGCONT."""
    seen = set()

    def visit(name):
        if name == at and name not in seen:
            seen.add(name)
            os.kill(os.getpid(), signal.SIGSTOP)

    process = start(*args, before=lambda: at_journal_points(visit), user=user)
    events = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG
    found = until(lambda: os.waitid(os.P_PID, process.pid, events))
    assert found.si_code == os.CLD_STOPPED, f"it never got there\n{process.out}{process.err}"
    return process
