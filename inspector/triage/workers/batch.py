"""What a worker does: examines a batch of entries, and gives up on a read that hangs."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from inspector.model.evidence import Evidence, Hitch, Obstacle
from inspector.origins.timeouts import timeout
from inspector.system.timeouts import run_aside
from inspector.triage.catalog.codec import unpack_entry
from inspector.triage.catalog.columns import Result, result_of
from inspector.triage.evidence.cached_copy import read_cached
from inspector.triage.evidence.gather import examine
from inspector.triage.job import AbandonedError, Job, Pulse
from inspector.triage.workers.fast_path import check_plainly

Item = tuple[int, bytes]

_SLICE_SECONDS = 0.25


@dataclass
class Done:
    results: list[Result]
    """Those of the first items. The rest were not reached, and must be handed out again."""
    bytes: int
    seconds: float
    """Less what it took to open a database, which a larger batch would pay only once too."""


def examine_batch(items: Sequence[Item], job: Job, pulse: Pulse | None = None) -> Done:
    """Returns soon after its first entry is done, so that one worker never hoards large files."""
    started, pulse = time.monotonic(), pulse or Pulse(job.rate)
    results: list[Result] = []
    errors: list[BaseException] = []
    opening: list[float] = []

    def work() -> None:
        try:
            with ExitStack() as stack:
                opening.append(_open_database(items, stack, pulse))
                _examine_each(items, job, pulse, results)
        except AbandonedError:
            pass
        except BaseException as error:
            errors.append(error)

    # A read on a dead mount cannot be interrupted, only left behind.
    hung = _hangs(run_aside(work), pulse)
    if errors:
        raise errors[0]
    found = list(results)
    if hung and len(found) < len(items):
        number, blob = items[len(found)]
        obstacle = Obstacle(Hitch.FAILED, f"Reading it gave nothing for {timeout():g} seconds.")
        evidence = Evidence(time.time(), cached_obstacle=obstacle)
        found.append(result_of(number, unpack_entry(blob), evidence))
    return Done(found, pulse.bytes, time.monotonic() - started - sum(opening))


def _open_database(items: Sequence[Item], stack: ExitStack, pulse: Pulse) -> float:
    """Where the batch's bytes lie in a database, open it once for all. The seconds that took."""
    started = time.monotonic()
    for entry in (unpack_entry(blob) for _, blob in (items[0], items[-1])):
        if entry.cell:
            from inspector.triage.evidence.sqlite_cell import sharing_connections

            stack.enter_context(sharing_connections())
            with suppress(OSError):  # examining the entry will say what is wrong
                read_cached(entry, (), pulse)
            break
    return time.monotonic() - started


def _examine_each(items: Sequence[Item], job: Job, pulse: Pulse, results: list[Result]) -> None:
    plain, deadline = not (job.has_origin or job.deep), time.monotonic() + _SLICE_SECONDS
    for number, blob in items:
        entry = unpack_entry(blob)
        if not (result := check_plainly(number, entry, job, pulse) if plain else None):
            result = result_of(number, entry, examine(entry, job, pulse))
            pulse.beat()
        results.append(result)
        if time.monotonic() > deadline:
            return


def _hangs(ended: threading.Event, pulse: Pulse) -> bool:
    beats, heard = pulse.beats, time.monotonic()
    while not pulse.abandoned and not ended.wait(0.1):
        if pulse.beats != beats or pulse.waiting:
            beats, heard = pulse.beats, time.monotonic()
        elif time.monotonic() - heard > timeout():
            pulse.abandoned = True
            return True
    return False
