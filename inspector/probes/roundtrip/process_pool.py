"""Runs tasks at the same moment, each in a process of its own, and leaves no process behind."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack

import inspector
from inspector.model.errors import InspectorError
from inspector.probes.roundtrip.worker import READY, Task, Trip
from inspector.system.subprocesses import Child, last_line

_BOOT = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from inspector.probes.roundtrip.worker import main; main()"
)


def run_together(tasks: Sequence[Task], folder: str, seconds: float) -> list[Trip]:
    """A worker that is not done after `seconds` counts as one lasting failure."""
    places = [*sys.path, os.path.dirname(inspector.__path__[0])]
    command = [sys.executable, "-I", "-S", "-c", _BOOT, *map(os.path.abspath, places)]
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Child(command, stdin=subprocess.PIPE, cwd=folder)) for _ in tasks
        ]
        for worker, task in zip(workers, tasks, strict=True):
            worker.send(pickle.dumps(task))
        for worker in workers:
            assert worker.stdout
            if worker.stdout.readline() != READY:
                raise _broken(worker.communicate()[1])
        for worker in workers:
            worker.send(b"!")
        deadline = time.monotonic() + seconds
        return [trip for worker in workers for trip in _trips_of(worker, deadline, seconds)]


def _trips_of(worker: Child, deadline: float, seconds: float) -> list[Trip]:
    try:
        output, errors = worker.communicate(timeout=max(deadline - time.monotonic(), 0.1))
    except subprocess.TimeoutExpired:
        return [Trip("next", 0, "", failure=f"it hung for {seconds:g} seconds", lasting=True)]
    if worker.returncode:
        raise _broken(errors)
    return [Trip(*json.loads(line)) for line in output.splitlines()]


def _broken(errors: bytes) -> InspectorError:
    reason = last_line(errors) or "it was killed"
    return InspectorError(
        f"A probing process of cache-inspector's own failed ({reason}). The store is untouched.",
        hint="See that the machine has memory to spare, and run roundtrip again.",
    )
