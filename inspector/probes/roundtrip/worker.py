"""One process that makes round trips: a pickled `Task` on stdin, a JSON line for each trip."""

from __future__ import annotations

import hashlib
import json
import pickle
import sys
from collections.abc import Iterator
from typing import NamedTuple

from inspector.probes.roundtrip.kinds import Driver, ProbeError, ProbeTimeoutError
from inspector.probes.roundtrip.payloads import Probe, bytes_of

READY = b"ready\n"


class Task(NamedTuple):
    driver: Driver
    place: str
    probes: tuple[Probe, ...]
    seed: str


class Trip(NamedTuple):
    """One probe, stored and read back. It holds hashes, and never bytes."""

    kind: str
    size: int
    sent: str
    stored: bool = True
    trouble: str = ""
    """What went wrong the first time, as a clause."""
    received: str = ""
    """The hash of the wrong bytes, if any came."""
    lasting: bool = False
    """It went wrong again when retried."""


class _Attempt(NamedTuple):
    stored: bool = True
    trouble: str = ""
    received: str = ""
    timed_out: bool = False


def trips(task: Task) -> Iterator[Trip]:
    for number, probe in enumerate(task.probes):
        data = bytes_of(probe, f"{task.seed}-{number}")
        first = _attempt(task, data)
        last = _attempt(task, data) if first.trouble else first
        yield Trip(probe.kind, len(data), _hash(data), *first[:3], lasting=bool(last.trouble))
        if last.timed_out:
            return  # each further probe would cost two time-outs more


def _attempt(task: Task, data: bytes) -> _Attempt:
    try:
        handle = task.driver.put(task.place, data)
        if handle is None:
            return _Attempt(stored=False)
        back = task.driver.get(task.place, handle)
    except ProbeError as error:
        return _Attempt(trouble=str(error), timed_out=isinstance(error, ProbeTimeoutError))
    if back == data:
        return _Attempt()
    return _Attempt(trouble=_difference(data, back), received=_hash(back))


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
    if sys.stdin.buffer.read(1):  # the word to start, which all workers get together
        for trip in trips(task):
            print(json.dumps(trip), flush=True)
