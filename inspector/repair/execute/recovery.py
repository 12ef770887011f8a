"""Brings a killed run to a safe point, from which it can go forward or back."""

from __future__ import annotations

from contextlib import closing, suppress

from inspector.model.errors import RepairError
from inspector.repair.execute import edit_sqlite, moves
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.journal.lines import Move, Transaction
from inspector.repair.locking import OwnerLocks


def recover(session: ActiveRun) -> None:
    if announced := session.journal_state.unsettled:
        batch = [change for change in announced.changes if isinstance(change, Move)]
        failures = moves.settle(batch, session.quarantine, session.syncs)
        void = [
            (change.number, action)
            for change in announced.changes
            if isinstance(change, Transaction)
            for action in edit_sqlite.unmade(session, change)
        ]
        session.settle([c for c in announced.changes if c.number not in failures], void)
    for path in session.header.databases:
        with suppress(RepairError):  # its owner is at work, and will tidy up itself
            edit_sqlite.tidy(session, path)
    for lock in {lock for subject in session.journal_state.subjects for lock in subject.locks}:
        if lock.style == "folder":
            with closing(OwnerLocks(session.bounds)) as locks:
                locks.take([lock])  # taking and releasing it clears the one we died with
