"""Empties the quarantines of a store's repairs for good."""

from __future__ import annotations

import os
import time
from contextlib import closing

from msgspec.structs import replace

from inspector.model.errors import RepairError
from inspector.model.run import Run, RunState
from inspector.repair import quarantine
from inspector.repair.history import (
    find_run,
    journal_path,
    plan_path,
    purge_mark,
    require_finished,
    runs,
)
from inspector.repair.journal.file import Journal
from inspector.repair.journal.lines import Ended
from inspector.repair.locking import store_lock
from inspector.repair.target import RepairTarget
from inspector.system.durable import sync_folder


def runs_to_purge(target: RepairTarget, run_id: int | None = None) -> list[Run]:
    """The runs of which a purge would remove something, with the bytes that are there now."""
    chosen = runs(target) if run_id is None else [find_run(runs(target), run_id, target)]
    return [
        replace(run, quarantine_bytes=quarantine.held_bytes(run.quarantine))
        for run in chosen
        if run.state is not RunState.PURGED
        or os.path.lexists(purge_mark(target.state, run.id))
        or quarantine.is_there(run.quarantine)  # its disk may have been away during the purge
    ]


def purge(target: RepairTarget, run_id: int | None = None) -> int:
    """Delete one run's quarantine, or every run's, for good. Returns the bytes freed."""
    with store_lock(target.store, target.state):
        chosen = runs_to_purge(target, run_id)
        require_finished(chosen)
        for run in chosen:
            _purge(target, run)
        return sum(run.quarantine_bytes for run in chosen)


def _purge(target: RepairTarget, run: Run) -> None:
    mark = purge_mark(target.state, run.id)
    quarantine.require_known_format(run.quarantine)
    try:
        with closing(Journal.reopen(journal_path(target.state, run.id))) as journal:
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
