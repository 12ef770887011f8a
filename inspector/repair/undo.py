"""Reverses a repair from its journal and quarantine alone."""

from __future__ import annotations

import time
from collections.abc import Iterator

from inspector.model.errors import RepairError
from inspector.model.run import Outcome, Run, RunState
from inspector.model.step import OwnerLock
from inspector.repair.execute import rollback
from inspector.repair.execute.active_run import ActiveRun, activated
from inspector.repair.history import find_run, journal_path, require_finished, runs
from inspector.repair.journal.file import Journal, read_state
from inspector.repair.journal.lines import Began
from inspector.repair.journal.state import JournalState
from inspector.repair.locking import MOST_LOCKS, store_lock
from inspector.repair.target import NO_OBSERVER, Observer, RepairTarget

GROUP_ACTIONS = 5_000


def undo(target: RepairTarget, run_id: int | None = None, observer: Observer = NO_OBSERVER) -> Run:
    """Undo a run, by default the newest that can be. Undoing it again retries what was left."""
    with store_lock(target.store, target.state):
        journal = Journal.reopen(journal_path(target.state, _run_to_undo(target, run_id).id))
        with activated(target, journal, observer) as run:
            return go_back(run)


def _run_to_undo(target: RepairTarget, run_id: int | None) -> Run:
    """The run that `undo` would reverse, or `RepairError` on why there is none. Writes nothing."""
    history = runs(target)
    if run_id is None:
        history.sort(key=lambda run: run.state is RunState.INTERRUPTED)
        run = next((run for run in reversed(history) if _can_be_undone(target, run)), None)
        if run is None:
            raise RepairError(
                f"No repair of {target.store} is left to undo.",
                hint="Each user has their own history: run as the user who made the repair.",
            )
    else:
        run = find_run(history, run_id, target)
        if run.state is RunState.PURGED:
            raise RepairError(f"Repair {run.id} cannot be undone: its quarantine was purged.")
        if not _can_be_undone(target, run):
            raise RepairError(f"Repair {run.id} has nothing left to undo.")
    if run.state is not RunState.INTERRUPTED:
        require_finished(history)
    return run


def _can_be_undone(target: RepairTarget, run: Run) -> bool:
    if run.state is RunState.PURGED:
        return False
    if run.state is RunState.INTERRUPTED or run.count(Outcome.DONE, Outcome.LEFT):
        return True
    return bool(read_state(journal_path(target.state, run.id)).steps_in_force())


def go_back(run: ActiveRun) -> Run:
    journal_state = run.journal_state
    was_killed = journal_state.ended is None
    run.journal.append(Began(time.time(), undoing=True), sync=True)
    if was_killed:
        rollback.recover(run)
    changing = {action for parts in journal_state.in_force.values() for action in parts}
    actions = [
        action
        for action in reversed(range(len(journal_state.actions)))
        if action in changing or journal_state.outcome(action) in (Outcome.DONE, Outcome.LEFT)
    ]
    done = 0
    for group in _groups(journal_state, actions):
        if run.observer.should_stop():
            return run.end(RunState.STOPPED)
        for action in group:
            run.observer.started(journal_state.actions[action].key, done, len(actions))
            done += 1
        left = rollback.reverse_under_locks(run, group)
        outcomes = []
        for action in reversed(group):
            if action in left:
                outcomes.append((action, Outcome.LEFT, str(left[action])))
            elif journal_state.outcome(action) not in (Outcome.SKIPPED, Outcome.FAILED):
                outcomes.append((action, Outcome.UNDONE, ""))
        run.decide(outcomes)
    return run.end(RunState.UNDONE)


def _groups(journal_state: JournalState, actions: list[int]) -> Iterator[list[int]]:
    group: list[int] = []
    locks: set[OwnerLock] = set()
    for action in actions:
        group.append(action)
        locks.update(journal_state.actions[action].locks)
        if len(group) >= GROUP_ACTIONS or len(locks) >= MOST_LOCKS:
            yield group
            group, locks = [], set()
    if group:
        yield group
