"""The repairs of a store, and emptying their quarantines.

Every check calls `runs`, so the machinery is imported only once there is a journal to read.
"""

from __future__ import annotations

import os
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from inspector.model.errors import RepairError
from inspector.model.run import Run, RunState
from inspector.repair.run_folders import journal_path, plan_path, run_ids

if TYPE_CHECKING:
    from inspector.repair.journal import Journal
    from inspector.repair.site import Site


def runs(site: Site) -> list[Run]:
    """Oldest first. Writes nothing."""
    return [_read_run(journal_path(site.state, run_id)) for run_id in run_ids(site.state)]


def _read_run(path: str) -> Run:
    from inspector.repair.journal import is_live, read_ledger

    ledger = read_ledger(path)
    live = ledger.ended is None and is_live(path)
    if ledger.ended is None and not live:
        ledger = read_ledger(path)  # it may have ended since it was read
    if ledger.ended:
        return ledger.run(ledger.ended.state, ledger.ended.quarantine_bytes)
    from inspector.repair.quarantine import held_bytes

    state = RunState.RUNNING if live else RunState.INTERRUPTED
    return ledger.run(state, held_bytes(ledger.header.quarantine))


def purge(site: Site, run_id: int | None = None) -> int:
    """Delete one run's quarantine, or every run's, for good. Returns the bytes freed."""
    from inspector.repair.locking import store_lock

    with store_lock(site.store, site.state):
        chosen = runs(site)
        if run_id is not None:
            chosen = [find_run(chosen, run_id, site)]
        for run in chosen:
            _require_finished(run)
        return sum(_purge(site, run) for run in chosen)


def _purge(site: Site, run: Run) -> int:
    from inspector.repair import quarantine
    from inspector.repair.records import Ended

    size = quarantine.held_bytes(run.quarantine)
    try:
        quarantine.require_known_format(run.quarantine)
        if run.state is not RunState.PURGED:
            # Noted first: half a quarantine must never be taken for one that can be undone.
            with closing(open_journal(site, run.id)) as journal:
                line = Ended(run.ended_at or time.time(), RunState.PURGED, 0)
                try:
                    journal.append(line, sync=True)
                except OSError:  # the disk may be full, which is why people purge
                    quarantine.destroy(run.quarantine)
                    journal.append(line, sync=True)
        quarantine.destroy(run.quarantine)
        with suppress(FileNotFoundError):
            os.unlink(plan_path(site.state, run.id))
    except OSError as error:
        raise RepairError(
            f"Could not empty {run.quarantine}: {error.strerror}.",
            hint="Put that right, then purge again.",
        ) from None
    return size


def find_run(history: list[Run], run_id: int, site: Site) -> Run:
    for run in history:
        if run.id == run_id:
            return run
    raise RepairError(
        f"{site.store} has no repair {run_id}.", hint="The history command lists its repairs."
    )


def open_journal(site: Site, run_id: int) -> Journal:
    from inspector.repair.journal import Journal

    path = journal_path(site.state, run_id)
    try:
        return Journal(path)
    except OSError as error:
        raise RepairError(
            f"Cannot write to the journal {path}: {error.strerror}. Nothing was changed.",
            hint="Run as the user who made the repair.",
        ) from None


def require_none_unfinished(site: Site) -> None:
    for run in runs(site):
        _require_finished(run)


def _require_finished(run: Run) -> None:
    if run.state is RunState.RUNNING:
        raise RepairError(
            f"Repair {run.id} is still running. Nothing was changed.", hint="Wait for it to finish."
        )
    if run.state is RunState.INTERRUPTED:
        raise RepairError(
            f"Repair {run.id} was interrupted and is unfinished. Nothing was changed.",
            hint="First run repair --resume to finish it, or undo to roll it back.",
        )
