"""Settles what a kill left half made, and takes back what actions changed, newest first."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from inspector.model.errors import InspectorError, RepairError
from inspector.repair.errors import ChangedError, Failures, as_failure
from inspector.repair.execute import edit_sqlite, edit_text, file_steps, moves
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.execute.edit_text import Rewrite
from inspector.repair.journal.lines import Change, Move, Part, Transaction
from inspector.repair.locking import OwnerLocks
from inspector.system.files import stamp_at


def recover(run: ActiveRun) -> None:
    """Bring a killed run to a safe point, from which it can go forward or back."""
    if announced := run.journal_state.unsettled:
        batch = [change for change in announced.changes if isinstance(change, Move)]
        unmade = moves.make(batch, run.quarantine, run.syncs, attempt=False)
        void = [
            (change.number, action)
            for change in announced.changes
            if isinstance(change, Transaction)
            for action in edit_sqlite.unmade(run, change)
        ]
        run.settle([change for change in announced.changes if change not in unmade], void)
    for path in run.header.databases:
        with suppress(RepairError):  # its owner is at work, and will tidy up itself
            edit_sqlite.tidy(run, path)
    for lock in {lock for summary in run.journal_state.actions for lock in summary.locks}:
        if lock.style == "folder":
            with OwnerLocks(run.bounds) as locks:
                locks.take([lock])  # this clears the lock that the killed run still held


def reverse(run: ActiveRun, actions: Collection[int]) -> Failures:
    """An action stops at its first change that cannot be taken back, so its order is kept."""
    reversal = _Reversal(run, set(actions))
    reversal.find_conflicts()
    for batch in reversed(list(run.journal_state.batches)):
        reversal.reverse(batch)
    return reversal.failures


def reverse_under_locks(run: ActiveRun, actions: Collection[int]) -> Failures:
    """Take the owner's locks for each action first. One whose lock is held stays as it is."""
    with OwnerLocks(run.bounds) as locks:
        summaries = run.journal_state.actions
        busy = {action: why for action in actions if (why := locks.take(summaries[action].locks))}
        return busy | reverse(run, set(actions) - busy.keys())


class _Reversal:
    def __init__(self, run: ActiveRun, actions: set[int]) -> None:
        self._run, self._actions = run, actions
        self._in_force = run.journal_state.in_force
        self.failures: Failures = {}

    def find_conflicts(self) -> None:
        """Leave an action of several steps whole, if one of them is seen to be past reversing."""
        steps = self._run.journal_state.steps_in_force()
        several = {action for action in self._actions if len(steps.get(action, ())) > 1}
        if not several:
            return
        later: set[object] = set()
        for batch in reversed(self._run.journal_state.batches):
            for change in batch:
                # What a later change overwrote can be judged only once that one is reversed.
                parts = [p for p in self._parts(change) if _what_changed(change, p) not in later]
                later.update(_what_changed(change, part) for part in self._parts(change))
                if parts := [part for part in parts if part.action in several]:
                    with suppress(OSError, InspectorError):  # the real attempt reports these
                        self.failures |= self._conflicts(change, parts, later)
        for move in self._run.journal_state.last_move.values():
            if self.failures and not move.book:
                self._share_failure(move)

    def _conflicts(self, change: Change, parts: list[Part], later: set[object]) -> Failures:
        if isinstance(change, Transaction):
            return edit_sqlite.conflicts(self._run, change, {part.action for part in parts})
        if change.book:
            return edit_text.conflicts(_rewrite_back(change, parts))
        try:
            if not change.scaffold and not _is_overlaid(change, later):
                file_steps.needs_reversing(self._run, change)
        except InspectorError as error:
            return {part.action: error for part in parts}
        return {}

    def reverse(self, batch: list[Change]) -> None:
        files, rewrites = [], []
        for change in batch:
            if not (parts := self._parts(change)):
                continue
            if isinstance(change, Transaction):
                self.failures |= edit_sqlite.reverse(self._run, change, parts)
            elif change.book:
                rewrites.append(_rewrite_back(change, parts))
            else:
                files.append(change)
        self.failures |= edit_text.rewrite(self._run, rewrites)
        self._reverse_files(files)

    def _reverse_files(self, batch: list[Move]) -> None:
        run = self._run
        needed, void = [], []
        stamps = {move.number: stamp_at(move.path) for move in batch}  # before any fingerprint
        for move in batch:
            parts = self._parts(move)
            try:
                # A file that another action still relies on stays, and becomes that one's alone.
                relied_on = len(parts) < len(self._in_force[move.number])
                if not relied_on and file_steps.needs_reversing(run, move):
                    needed.append(move)
                elif not self._share_failure(move):
                    void += [(move.number, part.action) for part in parts]
            except (OSError, InspectorError) as error:
                self._blame(move, as_failure(error, move.path))
        run.note_void(void)
        wanted = [(move.path, part) for move in needed for part in self._parts(move)]
        self.failures |= file_steps.make_parents(run, wanted, kept=True)
        reversals = []
        for move in filter(self._parts, needed):
            # The opposite move goes through the same slot, and takes none of our locks with it.
            back = replace(move, before=move.after, after=move.before, undoes=move.number, locks=())
            own, stamp = tuple(self._parts(move)), stamps[move.number]
            reversals.append(replace(back, number=next(run.numbers), parts=own, stamp=stamp))
        for move, failure in run.make(reversals).items():
            self._blame(move, failure)

    def _share_failure(self, move: Move) -> bool:
        """If one action that shares the move has failed, fail them all and return True."""
        if failed := any(action in self.failures for action in self._in_force[move.number]):
            shared = f"It shares {move.path} with an entry that was left as it is."
            self._blame(move, ChangedError(shared))
        return failed

    def _blame(self, move: Move, failure: InspectorError) -> None:
        # A folder that has found other uses simply stays.
        if not (move.scaffold and isinstance(failure, ChangedError)):
            for action in self._in_force[move.undoes or move.number]:
                if action in self._actions:
                    self.failures.setdefault(action, failure)

    def _parts(self, change: Change) -> list[Part]:
        return [
            part
            for action, part in self._in_force[change.number].items()
            if action in self._actions and action not in self.failures
        ]


def _rewrite_back(move: Move, parts: list[Part]) -> Rewrite:
    assert move.book is not None
    backwards = [Part(p.action, p.step, p.edit.reversed()) for p in reversed(parts) if p.edit]
    return Rewrite(move.book, move.path, backwards, move)


def _what_changed(change: Change, part: Part) -> object:
    """What a part changed: a file, a record, or an action's rows in a database."""
    if isinstance(change, Transaction):
        return change.path, change.table, part.action
    return (change.path, part.edit.locator) if part.edit else change.path


def _is_overlaid(move: Move, later: set[object]) -> bool:
    """Whether later changes have put files where the folder that `move` took used to be."""
    if not (move.before or "").startswith("folder:"):
        return False
    return any(isinstance(path, str) and path.startswith(move.path + "/") for path in later)
