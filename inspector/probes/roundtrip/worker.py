"""Makes round trips in processes of their own. Each reads a pickled `Task`, and prints JSON."""

from __future__ import annotations

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from hashlib import sha256
from typing import NamedTuple

import inspector
from inspector.model.errors import InspectorError
from inspector.probes.roundtrip.drivers import Driver, ProbeError, ProbeTimeoutError
from inspector.probes.roundtrip.payloads import Probe, bytes_of
from inspector.system.subprocesses import Child, last_line

_READY = b"ready\n"
_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"


class Task(NamedTuple):
    driver: Driver
    place: str
    probes: tuple[Probe, ...]


class Trip(NamedTuple):
    """A trip is one probe, stored and read back. It holds hashes, and never bytes."""

    kind: str
    size: int
    sent: str
    stored: bool = True
    failure: str = ""
    """This clause says what went wrong the first time."""
    received: str = ""
    """This is the hash of the wrong bytes, if any came."""
    lasting: bool = False
    """It went wrong again when retried."""
    timed_out: bool = False


def run_together(tasks: Sequence[Task], folder: str, seconds: float) -> list[Trip]:
    """Start all tasks at one moment. One that outlasts `seconds` is one lasting failure."""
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
            if worker.stdout.readline() != _READY:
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


def main() -> None:
    """Be one worker."""
    task = pickle.load(sys.stdin.buffer)
    os.write(sys.stdout.fileno(), _READY)
    if not sys.stdin.buffer.read(1):  # All workers get this signal to start at the same moment.
        return
    seed = os.urandom(6).hex()
    for number, probe in enumerate(task.probes):
        data = bytes_of(probe, f"{seed}-{number}")
        first = _attempt(task, probe, data)
        last = _attempt(task, probe, data) if first.failure else first
        print(json.dumps(first._replace(lasting=bool(last.failure))), flush=True)
        if last.timed_out:
            return  # Each further probe would cost two more time-outs.


def _attempt(task: Task, probe: Probe, data: bytes) -> Trip:
    trip = Trip(probe.kind, len(data), sha256(data).hexdigest())
    try:
        handle = task.driver.put(task.place, data)
        if handle is None:
            return trip._replace(stored=False)
        back = task.driver.get(task.place, handle)
    except ProbeError as error:
        return trip._replace(failure=str(error), timed_out=isinstance(error, ProbeTimeoutError))
    if back == data:
        return trip
    return trip._replace(failure=_difference(data, back), received=sha256(back).hexdigest())


def _difference(sent: bytes, back: bytes) -> str:
    if sent.startswith(back):
        return f"only {len(back):,} of {len(sent):,} bytes came back"
    pairs = enumerate(zip(sent, back, strict=False))
    place = next((at for at, (one, other) in pairs if one != other), len(sent))
    return f"{len(back):,} bytes came back for {len(sent):,}, and differ from byte {place:,} on"
