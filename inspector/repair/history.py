"""The repairs of a store, and emptying their quarantines.

Every check calls `runs`, so the machinery is imported only once there is a journal to read.
"""

from __future__ import annotations

import os
import time
from contextlib import closing
from typing import TYPE_CHECKING

from inspector.model.errors import RepairError
from inspector.model.run import Run, RunState
from inspector.repair.journal.run_folders import journal_path, plan_path, purge_mark, run_ids
from inspector.system.durable import sync_folder

if TYPE_CHECKING:
    from inspector.repair.journal.file import Journal
    from inspector.repair.target import RepairTarget


def runs(target: RepairTarget) -> list[Run]:
    """Oldest first. Writes nothing."""
    return [_read_run(target.state, run_id) for run_id in run_ids(target.state)]


def _read_run(state: str, run_id: int) -> Run:
    from inspector.repair.journal.file import is_live, read_state

    path, purging = journal_path(state, run_id), os.path.lexists(purge_mark(state, run_id))
    journal_state = read_state(path)
    live = journal_state.ended is None and is_live(path)
    if journal_state.ended is None and not live:
        journal_state = read_state(path)  # it may have ended since it was read
    if journal_state.ended and not purging:
        return journal_state.run(journal_state.ended.state, journal_state.ended.quarantine_bytes)
    from inspector.repair.quarantine import held_bytes

    now = RunState.PURGED if purging else RunState.RUNNING if live else RunState.INTERRUPTED
    return journal_state.run(now, held_bytes(journal_state.header.quarantine))


def runs_to_purge(target: RepairTarget, run_id: int | None = None) -> list[Run]:
    """Those of which a purge would remove something, with the bytes that are there now."""
    from msgspec.structs import replace

    from inspector.repair.quarantine import held_bytes, is_there

    chosen = runs(target) if run_id is None else [find_run(runs(target), run_id, target)]
    return [
        replace(run, quarantine_bytes=held_bytes(run.quarantine))
        for run in chosen
        if run.state is not RunState.PURGED
        or os.path.lexists(purge_mark(target.state, run.id))
        or is_there(run.quarantine)  # its disk may have been away during the purge
    ]


def purge(target: RepairTarget, run_id: int | None = None) -> int:
    """Delete one run's quarantine, or every run's, for good. Returns the bytes freed."""
    from inspector.repair.locking import store_lock

    with store_lock(target.store, target.state):
        chosen = runs_to_purge(target, run_id)
        for run in chosen:
            _require_finished(run)
        for run in chosen:
            _purge(target, run)
        return sum(run.quarantine_bytes for run in chosen)


def _purge(target: RepairTarget, run: Run) -> None:
    from inspector.repair import quarantine
    from inspector.repair.journal.lines import Ended

    mark = purge_mark(target.state, run.id)
    quarantine.require_known_format(run.quarantine)
    try:
        with closing(open_journal(target, run.id)) as journal:
            # Half a quarantine must never be taken for one that can be undone. A rename says so
            # even on a full disk, where the journal has no room until the files are gone.
            try:
                os.rename(plan_path(target.state, run.id), mark)
            except FileNotFoundError:
                os.close(os.open(mark, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600))
            sync_folder(os.path.dirname(mark))
            quarantine.destroy(run.quarantine)
            journal.append(Ended(run.ended_at or time.time(), RunState.PURGED, 0), sync=True)
        os.unlink(mark)
        sync_folder(os.path.dirname(mark))
    except OSError as error:
        raise RepairError(
            f"Could not empty {run.quarantine}: {error.strerror}.",
            hint="Put that right, then purge again.",
        ) from None


def find_run(history: list[Run], run_id: int, target: RepairTarget) -> Run:
    for run in history:
        if run.id == run_id:
            return run
    raise RepairError(
        f"{target.store} has no repair {run_id}.", hint="The history command lists its repairs."
    )


def open_journal(target: RepairTarget, run_id: int) -> Journal:
    from inspector.repair.journal.file import Journal

    path = journal_path(target.state, run_id)
    try:
        return Journal(path)
    except OSError as error:
        raise RepairError(
            f"Cannot write to the journal {path}: {error.strerror}. Nothing was changed.",
            hint="Run as the user who made the repair.",
        ) from None


def require_none_unfinished(target: RepairTarget) -> None:
    for run in runs(target):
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
