"""What a worker does: examines a batch of entries, and gives up on a read that hangs."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from inspector.model.evidence import Evidence, FailureKind, Obstacle
from inspector.origins.timeouts import timeout
from inspector.system.timeouts import run_aside
from inspector.triage.catalog.codec import unpack_entry
from inspector.triage.catalog.columns import Result, result_of
from inspector.triage.evidence.cached_copy import read_cached
from inspector.triage.evidence.gather import examine
from inspector.triage.job import AbandonedError, Heartbeat, Job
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


def examine_batch(items: Sequence[Item], job: Job, heartbeat: Heartbeat | None = None) -> Done:
    """Returns soon after its first entry is done, so that one worker never hoards large files."""
    started, heartbeat = time.monotonic(), heartbeat or Heartbeat(job.rate)
    results: list[Result] = []
    errors: list[BaseException] = []
    opening: list[float] = []

    def work() -> None:
        try:
            with ExitStack() as stack:
                opening.append(_open_database(items, stack, heartbeat))
                _examine_each(items, job, heartbeat, results)
        except AbandonedError:
            pass
        except BaseException as error:
            errors.append(error)

    # A read on a dead mount cannot be interrupted, only left behind.
    hung = _hangs(run_aside(work), heartbeat)
    if errors:
        raise errors[0]
    found = list(results)
    if hung and len(found) < len(items):
        number, blob = items[len(found)]
        obstacle = Obstacle(
            FailureKind.FAILED, f"Reading it gave nothing for {timeout():g} seconds."
        )
        evidence = Evidence(time.time(), cached_obstacle=obstacle)
        found.append(result_of(number, unpack_entry(blob), evidence))
    return Done(found, heartbeat.bytes, time.monotonic() - started - sum(opening))


def _open_database(items: Sequence[Item], stack: ExitStack, heartbeat: Heartbeat) -> float:
    """Where the batch's bytes lie in a database, open it once for all. The seconds that took."""
    started = time.monotonic()
    for entry in (unpack_entry(blob) for _, blob in (items[0], items[-1])):
        if entry.cell:
            from inspector.triage.evidence.sqlite_cell import sharing_connections

            stack.enter_context(sharing_connections())
            with suppress(OSError):  # examining the entry will say what is wrong
                read_cached(entry, (), heartbeat)
            break
    return time.monotonic() - started


def _examine_each(
    items: Sequence[Item], job: Job, heartbeat: Heartbeat, results: list[Result]
) -> None:
    plain, deadline = not (job.has_origin or job.deep), time.monotonic() + _SLICE_SECONDS
    for number, blob in items:
        entry = unpack_entry(blob)
        if not (result := check_plainly(number, entry, job, heartbeat) if plain else None):
            result = result_of(number, entry, examine(entry, job, heartbeat))
            heartbeat.beat()
        results.append(result)
        if time.monotonic() > deadline:
            return


def _hangs(ended: threading.Event, heartbeat: Heartbeat) -> bool:
    beats, heard = heartbeat.beats, time.monotonic()
    while not heartbeat.abandoned and not ended.wait(0.1):
        if heartbeat.beats != beats or heartbeat.waiting:
            beats, heard = heartbeat.beats, time.monotonic()
        elif time.monotonic() - heard > timeout():
            heartbeat.abandoned = True
            return True
    return False
