"""A repair, a resume or an undo at work: announces each change, makes it, and notes the result."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

from inspector.model.errors import RepairError, StoredDataError
from inspector.model.run import Outcome, Run, RunState
from inspector.repair import file_trees, quarantine
from inspector.repair.bounds import Bounds
from inspector.repair.execute import moves
from inspector.repair.journal.file import Journal, read_state
from inspector.repair.journal.lines import Announced, Change, Decided, Ended, Move, Settled
from inspector.repair.journal.run_folders import journal_path, run_ids
from inspector.repair.quarantine import Quarantine
from inspector.repair.target import Observer, RepairTarget
from inspector.system.durable import SyncBatch
from inspector.system.files import stamp_at


@contextmanager
def working(target: RepairTarget, journal: Journal, observer: Observer) -> Iterator[ActiveRun]:
    """Takes over `journal`. The caller holds the store's lock."""
    with ExitStack() as stack:
        stack.callback(journal.close)
        journal_state = journal.state
        try:
            needed = bool(journal_state.made or journal_state.unsettled)
            held = stack.enter_context(
                closing(Quarantine(journal_state.header.quarantine, must_exist=needed))
            )
            syncs = stack.enter_context(closing(SyncBatch()))
            yield ActiveRun(target, journal, held, syncs, observer)
        except OSError as error:
            where = f" ({error.filename})" if isinstance(error.filename, str) else ""
            raise RepairError(
                f"Repair {journal_state.header.run} was cut short: {error.strerror}{where}. "
                "Nothing is lost.",
                hint="Put that right, then run repair --resume to finish, or undo to roll back.",
            ) from error


class ActiveRun:
    def __init__(
        self,
        target: RepairTarget,
        journal: Journal,
        held: Quarantine,
        syncs: SyncBatch,
        observer: Observer,
    ) -> None:
        self.journal, self.journal_state, self.quarantine = journal, journal.state, held
        self.syncs, self.observer = syncs, observer
        self.header = header = journal.state.header
        self._state = target.state
        # What was reviewed binds a resume and an undo too, wherever a link has come to point.
        self.bounds = Bounds(
            RepairTarget(
                header.store,
                target.state,
                header.folders,
                header.index,
                header.origins,
                header.quarantine,
            ),
            resolved=True,
        )
        self._number = max(self.journal_state.last_number, held.last_number())

    def next_number(self) -> int:
        self._number += 1
        return self._number

    def should_stop(self) -> bool:
        return self.journal.cramped or self.observer.should_stop()

    def announce(self, changes: Sequence[Change]) -> None:
        """On return, the slots that `changes` need and the line that names them are durable."""
        listed = self._listed_before() if self._on_index(changes) else None
        self.syncs.flush()
        self.journal.append(Announced(tuple(changes), listed), sync=True)

    def settle(self, made: Sequence[Change], void: Iterable[tuple[int, int]] = ()) -> None:
        stamp = ""
        if change := self._on_index(made):
            stamp = stamp_at(change.path)
            if isinstance(change, Move) and not _still_holds(change):
                stamp = ""
        self.journal.append(Settled(tuple(c.number for c in made), tuple(void), stamp))

    def make(self, batch: Sequence[Move]) -> moves.Failures:
        if not batch:
            return {}
        self.announce(batch)
        failures = moves.make(batch, self.quarantine, self.syncs)
        self.settle([move for move in batch if move.number not in failures])
        return failures

    def note_void(self, void: Sequence[tuple[int, int]]) -> None:
        """These parts need no reversing: the store is already as it was before them."""
        if void:
            self.settle((), void)

    def decide(self, outcomes: Sequence[tuple[int, Outcome, str]]) -> None:
        if outcomes:
            self.journal.append(Decided(tuple(outcomes)))
        for action, _, _ in outcomes:
            self.observer.finished(self.journal_state.result(action))

    def end(self, state: RunState) -> Run:
        self.quarantine.clear_incoming()
        self.syncs.flush()
        size = quarantine.held_bytes(self.quarantine.folder)
        self.journal.append(Ended(time.time(), state, size), sync=True)
        if not self.journal_state.last_number:  # nothing was ever announced, so it holds nothing
            quarantine.destroy(self.quarantine.folder)
        return self.journal_state.run(state, size)

    def _on_index(self, changes: Sequence[Change]) -> Change | None:
        return next((change for change in changes if change.path == self.header.index), None)

    def _listed_before(self) -> float | None:
        """When the owner last wrote the index, looking past our own rewrites in any run."""
        stamp = stamp_at(self.header.index or "")
        if not stamp:
            return None
        if stamp == self.journal_state.index_stamp:
            return self.journal_state.listed_before
        for run_id in reversed(run_ids(self._state)):
            if run_id != self.header.run:
                with suppress(StoredDataError):
                    other = read_state(journal_path(self._state, run_id))
                    if other.index_stamp == stamp:
                        return other.listed_before
        with suppress(OSError):
            return os.stat(self.header.index or "").st_mtime
        return None


def _still_holds(move: Move) -> bool:
    try:
        return file_trees.fingerprint_at(move.path) == move.after
    except OSError:
        return False
