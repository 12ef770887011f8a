"""Journals a running repair or undo: it announces each change, makes it, and notes the result."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count

from inspector.model.errors import RepairError, StoredDataError
from inspector.model.run import Outcome, Run, RunState
from inspector.model.text import mask_urls
from inspector.repair import file_trees, quarantine
from inspector.repair.bounds import Bounds
from inspector.repair.execute import moves
from inspector.repair.history import journal_path, run_ids
from inspector.repair.journal.file import Journal, read_state
from inspector.repair.journal.lines import Announced, Change, Decided, Ended, Move, Settled
from inspector.repair.quarantine import Quarantine
from inspector.repair.target import Observer, RepairTarget
from inspector.system.durable import SyncBatch
from inspector.system.files import stamp_at
from inspector.system.path_at import PathAt


class StoppedError(Exception):
    """The run must stop before it is finished."""


@contextmanager
def activated(target: RepairTarget, journal: Journal, observer: Observer) -> Iterator[ActiveRun]:
    """Start work on the journal's run, and close the journal after. The store must be locked."""
    with ExitStack() as stack:
        stack.callback(journal.close)
        try:
            yield ActiveRun(target, journal, observer, stack)
        except OSError as error:
            where = f" ({error.filename})" if isinstance(error.filename, str) else ""
            raise RepairError(
                f"Repair {journal.state.header.run} was cut short: {error.strerror}{where}. "
                "Nothing is lost.",
                hint="Put that right, then run repair --resume to finish, or undo to roll back.",
            ) from error


class ActiveRun:
    def __init__(
        self, target: RepairTarget, journal: Journal, observer: Observer, stack: ExitStack
    ) -> None:
        self.journal, self.journal_state, self.observer = journal, journal.state, observer
        self.header = header = journal.state.header
        self._target = target
        in_use = bool(journal.state.made or journal.state.unsettled)
        self.quarantine = Quarantine(header.quarantine, stack, must_exist=in_use)
        self.syncs = stack.enter_context(closing(SyncBatch()))
        self.bounds = Bounds(target, header)
        self.numbers = count(max(journal.state.last_number, self.quarantine.last_number()) + 1)
        """Each new change takes the next of these."""

    def new_slot(self, path: str) -> tuple[int, PathAt]:
        """The number of a new change to `path`, and its slot in the quarantine."""
        number = next(self.numbers)
        return number, self.quarantine.new_slot(number, path)

    def stop_if_asked(self) -> None:
        if self.journal.cramped or self.observer.should_stop():
            raise StoppedError

    def announce(self, changes: Sequence[Change]) -> None:
        """On return, the slots that `changes` need and the line that names them are durable."""
        listed = self._listed_before() if self._on_index(changes) else None
        self.syncs.flush()
        self.journal.append(Announced(tuple(changes), listed), sync=True)

    def settle(self, made: Sequence[Change], void: Iterable[tuple[int, int]] = ()) -> None:
        """Note which of the announced changes were made, and which of their parts were not."""
        stamp = ""
        if change := self._on_index(made):
            stamp = stamp_at(change.path)
            if isinstance(change, Move) and not file_trees.is_as_left(change):
                stamp = ""
        self.journal.append(Settled(tuple(c.number for c in made), tuple(void), stamp))

    def make(self, batch: Sequence[Move]) -> moves.Unmade:
        if not batch:
            return {}
        self.announce(batch)
        unmade = moves.make(batch, self.quarantine, self.syncs)
        self.settle([move for move in batch if move not in unmade])
        return unmade

    def note_void(self, void: Sequence[tuple[int, int]]) -> None:
        """Note parts that need no reversing, since the store is already as it was before them."""
        if void:
            self.settle((), void)

    def decide(self, outcomes: Sequence[tuple[int, Outcome, str]]) -> None:
        if outcomes:
            masked = tuple((action, outcome, mask_urls(why)) for action, outcome, why in outcomes)
            self.journal.append(Decided(masked))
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
        for run_id in reversed(run_ids(self._target.state)):
            if run_id != self.header.run:
                with suppress(StoredDataError):
                    other = read_state(journal_path(self._target.state, run_id))
                    if other.index_stamp == stamp:
                        return other.listed_before
        with suppress(OSError):
            return os.stat(self.header.index or "").st_mtime
        return None
