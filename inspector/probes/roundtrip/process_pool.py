"""Runs tasks at the same moment, each in a process of its own, and leaves no process behind."""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import inspector
from inspector.model.errors import InspectorError
from inspector.probes.roundtrip.worker import READY, Task, Trip

_BOOT = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from inspector.probes.roundtrip.worker import main; main()"
)


def run_together(tasks: Sequence[Task], folder: str, seconds: float) -> list[Trip]:
    """A worker that is not done after `seconds` counts as one lasting failure."""
    places = [*sys.path, os.path.dirname(inspector.__path__[0])]
    command = [sys.executable, "-I", "-S", "-c", _BOOT, *map(os.path.abspath, places)]
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        workers = []
        for _ in tasks:
            worker = subprocess.Popen(
                command, 0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, start_new_session=True
            )
            stack.callback(_end, worker)
            workers.append(worker)
        for worker, task in zip(workers, tasks, strict=True):
            _tell(worker, pickle.dumps(task))
        for worker in workers:
            assert worker.stdout
            if worker.stdout.readline() != READY:
                raise _broken(worker.communicate()[1])
        for worker in workers:
            _tell(worker, b"!")
        deadline = time.monotonic() + seconds
        return [trip for worker in workers for trip in _trips_of(worker, deadline, seconds)]


def _tell(worker: subprocess.Popen[bytes], message: bytes) -> None:
    assert worker.stdin
    with suppress(BrokenPipeError):  # its exit says why
        worker.stdin.write(message)


def _trips_of(worker: subprocess.Popen[bytes], deadline: float, seconds: float) -> list[Trip]:
    try:
        output, errors = worker.communicate(timeout=max(deadline - time.monotonic(), 0.1))
    except subprocess.TimeoutExpired:
        return [Trip("next", 0, "", trouble=f"it hung for {seconds:g} seconds", lasting=True)]
    if worker.returncode:
        raise _broken(errors)
    return [Trip(*json.loads(line)) for line in output.splitlines()]


def _broken(errors: bytes) -> InspectorError:
    reason = errors.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
    return InspectorError(
        f"A probing process of cache-inspector's own failed ({reason}). The store is untouched.",
        hint="See that the machine has memory to spare, and run roundtrip again.",
    )


def _end(worker: subprocess.Popen[bytes]) -> None:
    """Its whole group, since an engine may have started processes of its own."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        worker.wait(5)
    for stream in filter(None, (worker.stdin, worker.stdout, worker.stderr)):
        stream.close()
