"""Lists the repairs of a store, and locates their files in its state folder.

Every check calls `runs`, so the rest of the package is imported only once there is a journal.
"""

from __future__ import annotations

import os

from inspector.model.errors import RepairError, StoredDataError
from inspector.model.run import Run, RunState
from inspector.repair.errors import refusal
from inspector.repair.target import RepairTarget


def journal_path(state: str, run_id: int) -> str:
    return os.path.join(state, "runs", str(run_id), "journal.jsonl")


def plan_path(state: str, run_id: int) -> str:
    return os.path.join(state, "runs", str(run_id), "plan.json")


def purge_mark(state: str, run_id: int) -> str:
    """This file exists from before a purge deletes anything until it has deleted everything."""
    return os.path.join(state, "runs", str(run_id), "purging")


def run_ids(state: str) -> list[int]:
    """The runs, oldest first. A run exists from the moment that its journal does."""
    try:
        names = os.listdir(os.path.join(state, "runs"))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoredDataError(
            f"Cannot read the repair history in {state}: {error.strerror}.",
            hint="Run as the user who made it.",
        ) from None
    numbers = sorted(int(name) for name in names if name.isascii() and name.isdigit())
    return [number for number in numbers if os.path.lexists(journal_path(state, number))]


def next_run_id(state: str) -> int:
    return max(run_ids(state), default=0) + 1


def runs(target: RepairTarget) -> list[Run]:
    """The store's runs, oldest first. This writes nothing."""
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

    size = held_bytes(journal_state.header.quarantine)
    if purging:
        return journal_state.run(RunState.PURGED, size)
    return journal_state.run(RunState.RUNNING if live else RunState.INTERRUPTED, size)


def find_run(history: list[Run], run_id: int, target: RepairTarget) -> Run:
    for run in history:
        if run.id == run_id:
            return run
    raise RepairError(
        f"{target.store} has no repair {run_id}.", hint="The history command lists its repairs."
    )


def require_finished(history: list[Run]) -> None:
    for run in history:
        if run.state is RunState.RUNNING:
            raise refusal(f"Repair {run.id} is still running.", "Wait for it to finish.")
        if run.state is RunState.INTERRUPTED:
            raise refusal(
                f"Repair {run.id} was interrupted and is unfinished.",
                "First run repair --resume to finish it, or undo to roll it back.",
            )
