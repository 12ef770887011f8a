"""Makes round trips in a process of its own: it reads a pickled `Task`, and prints JSON lines."""

from __future__ import annotations

import hashlib
import json
import pickle
import sys
from collections.abc import Iterator
from typing import NamedTuple

from inspector.probes.roundtrip.drivers import Driver, ProbeError, ProbeTimeoutError
from inspector.probes.roundtrip.payloads import Probe, bytes_of

READY = b"ready\n"


class Task(NamedTuple):
    driver: Driver
    place: str
    probes: tuple[Probe, ...]
    seed: str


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


def trips(task: Task) -> Iterator[Trip]:
    for number, probe in enumerate(task.probes):
        data = bytes_of(probe, f"{task.seed}-{number}")
        first = _attempt(task, probe, data)
        last = _attempt(task, probe, data) if first.failure else first
        yield first._replace(lasting=bool(last.failure))
        if last.timed_out:
            return  # Each further probe would cost two more time-outs.


def _attempt(task: Task, probe: Probe, data: bytes) -> Trip:
    trip = Trip(probe.kind, len(data), _hash(data))
    try:
        handle = task.driver.put(task.place, data)
        if handle is None:
            return trip._replace(stored=False)
        back = task.driver.get(task.place, handle)
    except ProbeError as error:
        return trip._replace(failure=str(error), timed_out=isinstance(error, ProbeTimeoutError))
    if back == data:
        return trip
    return trip._replace(failure=_difference(data, back), received=_hash(back))


def _difference(sent: bytes, back: bytes) -> str:
    if sent.startswith(back):
        return f"only {len(back):,} of {len(sent):,} bytes came back"
    pairs = enumerate(zip(sent, back, strict=False))
    place = next((at for at, (one, other) in pairs if one != other), len(sent))
    return f"{len(back):,} bytes came back for {len(sent):,}, and differ from byte {place:,} on"


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def main() -> None:
    task = pickle.load(sys.stdin.buffer)
    sys.stdout.buffer.write(READY)
    sys.stdout.buffer.flush()
    if sys.stdin.buffer.read(1):  # All workers get this signal to start at the same moment.
        for trip in trips(task):
            print(json.dumps(trip), flush=True)
