"""Brings a killed run to a safe point, from which it can go forward or back."""

from __future__ import annotations

from contextlib import closing, suppress

from inspector.model.errors import RepairError
from inspector.repair.execute import edit_sqlite, moves
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.journal.lines import Move, Transaction
from inspector.repair.locking import OwnerLocks


def recover(run: ActiveRun) -> None:
    if announced := run.journal_state.unsettled:
        batch = [change for change in announced.changes if isinstance(change, Move)]
        failures = moves.settle(batch, run.quarantine, run.syncs)
        void = [
            (change.number, action)
            for change in announced.changes
            if isinstance(change, Transaction)
            for action in edit_sqlite.unmade(run, change)
        ]
        run.settle([c for c in announced.changes if c.number not in failures], void)
    for path in run.header.databases:
        with suppress(RepairError):  # its owner is at work, and will tidy up itself
            edit_sqlite.tidy(run, path)
    for lock in {lock for summary in run.journal_state.actions for lock in summary.locks}:
        if lock.style == "folder":
            with closing(OwnerLocks(run.bounds)) as locks:
                locks.take([lock])  # this clears the lock that the killed run still held
