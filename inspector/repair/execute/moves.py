"""Makes a `Move`, and tells from the disk alone whether one was made.

On one filesystem a move is a single rename between the path and its slot. Otherwise, or where
names cannot be exchanged, a stand-in beside the path takes the slot's part:

1. the slot is copied to the stand-in, and the path to `N.part`; both are checked;
2. `N.part` becomes `N.out`, which says that both copies are whole;
3. the path and the stand-in trade places;
4. `N.out` becomes the slot;
5. the stand-in, by now a proven duplicate, is removed.

Each move is a generator that yields where all before must be durable, so that many moves can
go in step and share their syncs.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count, zip_longest

from inspector.model.errors import InspectorError, RepairError
from inspector.repair import file_trees
from inspector.repair.errors import as_failure, being_written
from inspector.repair.journal.lines import Fingerprint, Move
from inspector.repair.quarantine import Quarantine
from inspector.system.durable import SyncBatch
from inspector.system.files import stamp_of, without_ctime
from inspector.system.locks import HAS_LEASES, Lease, may_have_writer
from inspector.system.mounts import is_remote
from inspector.system.open_files import writers_of
from inspector.system.path_at import UNSUPPORTED, PathAt, exchange, pinned, rename_new, rename_over
from inspector.system.state import path_token

_IN_STEP = 128  # each move holds a folder open
_NO_RENAME = UNSUPPORTED | {errno.EXDEV}

Unmade = dict[Move, InspectorError]


def make(
    moves: Sequence[Move], quarantine: Quarantine, syncs: SyncBatch, *, attempt: bool = True
) -> Unmade:
    """Make the moves. Raises `OSError` only if one can be neither finished nor taken back.

    Without `attempt`, as after a kill, only leave each move either made or not begun.
    """
    held = set()
    if attempt and not HAS_LEASES:  # only a look at every process shows a writer, so one serves all
        held = {holder.path for holder in writers_of(move.path for move in moves)}
    unmade: Unmade = {}
    for start in range(0, len(moves), _IN_STEP):
        movers = (_Mover(move, quarantine, syncs) for move in moves[start : start + _IN_STEP])
        going = (mover.run(unmade, attempt and mover.move.path not in held) for mover in movers)
        for _ in zip_longest(*going):  # each turn takes every move to its next `yield`
            syncs.flush()
    syncs.flush()
    return unmade


def _is_written(item: PathAt) -> bool:
    """Whether a file that was refused a lease has a writer.

    On a local disk the refusal proves it; a network filesystem also refuses for other reasons.
    """
    return not is_remote(item.path) or bool(writers_of([item.path]))


class _Mover:
    place: PathAt
    stand_in: PathAt

    def __init__(self, move: Move, quarantine: Quarantine, syncs: SyncBatch) -> None:
        self.move, self.syncs, self.token = move, syncs, path_token(quarantine.folder)
        self.slot = quarantine.slot(move.slot)
        self.part = quarantine.slot(f"{move.number}.part")
        self.out = quarantine.slot(f"{move.number}.out")

    def run(self, unmade: Unmade, attempt: bool) -> Iterator[None]:
        """Note in `unmade` why the move was not made."""
        move = self.move
        failure: InspectorError = being_written(move.path)
        with ExitStack() as stack:
            try:
                self.place = stack.enter_context(pinned(move.path))
            except OSError as error:
                if attempt or self._fingerprint(self.slot) == move.after:
                    unmade[move] = as_failure(error, move.path)
                return
            self.stand_in = self.place.beside(f".cache-inspector-{self.token}-{move.number}.tmp")
            try:
                if attempt:
                    yield from self._attempt()
            except (FileExistsError, FileNotFoundError):
                pass  # the owner made or removed it just now
            except (OSError, InspectorError) as error:
                failure = as_failure(error, move.path)
            made = yield from self._settle()
            made = made and (attempt or not self._was_discarded())
        if made:
            self._drop_locks()
            return
        unmade[move] = failure
        if move.undoes is None and move.after and self._fingerprint(self.slot) == move.after:
            file_trees.remove(self.slot)  # we staged it ourselves

    def _was_discarded(self) -> bool:
        """Whether the move failed, and what we had staged for it was removed before the kill."""
        move = self.move
        if move.undoes is not None or not move.after or self.slot.exists():
            return False
        return self._fingerprint(self.place) != move.after

    def _attempt(self) -> Iterator[None]:
        move = self.move
        try:
            self._trade_undisturbed(self.slot)
            return
        except OSError as error:
            if error.errno not in _NO_RENAME:
                raise
        seen = self._stamp()
        if move.after:
            file_trees.copy(self.slot, self.stand_in, self.syncs)
            if self._fingerprint(self.stand_in) != move.after:
                raise RepairError(f"The copy made for {move.path} did not read back as written.")
        if move.before:
            file_trees.copy(self.place, self.part, self.syncs, move.locks)
            if self._fingerprint(self.part) != move.before:
                raise being_written(self.move.path)
        else:
            with self.part.creating():
                pass
        yield
        self._rename(self.part, self.out)
        yield
        try:
            self._trade_undisturbed(self.stand_in)
        except OSError as error:
            if error.errno not in UNSUPPORTED or not (move.before and move.after):
                raise
            # A plain rename leaves no old file to check afterwards, so look as late as possible.
            with self._writers_kept_out():
                if self._stamp() != seen:
                    raise being_written(self.move.path) from None
                self._rename(self.stand_in, self.place)

    def _trade_undisturbed(self, holder: PathAt) -> None:
        with self._writers_kept_out() as lease:
            self._trade(holder, self.move.before, self.move.after)
            if lease and lease.writer_waits():
                # The writer is about to be given the old file, so that must be the one in place.
                self._trade(holder, self.move.after, self.move.before)
                raise being_written(self.move.path)

    @contextmanager
    def _writers_kept_out(self) -> Iterator[Lease | None]:
        """Raises if the file is being written, or was since it was fingerprinted.

        Swapping back afterwards is not enough for an owner that appends: by then it may have
        written to both files.
        """
        if not (self.move.before or "").startswith("file:"):
            yield None
            return
        with self.place.reading() as descriptor, closing(Lease(descriptor)) as lease:
            if lease.refused and _is_written(self.place):
                raise being_written(self.move.path)
            if without_ctime(stamp_of(os.fstat(descriptor))) != without_ctime(self.move.stamp):
                raise being_written(self.move.path)
            yield lease

    def _settle(self) -> Generator[None, None, bool]:
        """Finish or take back the steps begun, and return whether the move is made."""
        move = self.move
        if not self.out.exists():
            self._remove(self.part)
            self._remove(self.stand_in)
            return self._accept(self.slot)
        made = self._accept(self.stand_in)
        if self._fingerprint(self.stand_in) not in (None, move.before, move.after):
            file_trees.copy(self.stand_in, self._spare_slot(), self.syncs)
        self.syncs.add(self.place.folder)
        yield
        if made and move.before:
            self._rename(self.out, self.slot)
        elif made:
            self._remove(self.slot)
            self._remove(self.out)
        elif move.before and self._fingerprint(self.place) != move.before:
            self._rename(self.out, self._spare_slot())
        else:
            self._remove(self.out)
        yield
        self._remove(self.stand_in)
        return made

    def _accept(self, holder: PathAt) -> bool:
        """Whether the path traded with `holder`. If the owner's newer data came out, undo that."""
        move, held = self.move, self._fingerprint(holder)
        if held == move.after:
            return False
        self.syncs.add(self.place.folder)
        self.syncs.add(holder.folder)
        if held is None and (move.before is None or holder == self.stand_in):
            return True
        if held == move.before and not self._has_writer(holder):
            return True
        there = self._fingerprint(self.place)
        if there != move.after or held is None:
            return there != move.before
        try:
            self._trade(holder, move.after, held)
        except OSError as error:
            if error.errno not in _NO_RENAME | {errno.EEXIST}:
                raise
            return True
        if move.after and self._fingerprint(holder) != move.after:
            exchange(holder, self.place)  # the owner wrote once more, and the newest wins
            return True
        return False

    def _trade(self, holder: PathAt, at_place: Fingerprint, at_holder: Fingerprint) -> None:
        if at_place and at_holder:
            exchange(holder, self.place)
        elif at_place:
            rename_new(self.place, holder)
        else:
            rename_new(holder, self.place)

    def _drop_locks(self) -> None:
        """Our locks went with the folder, and must not come back with it."""
        for lock in self.move.locks:
            inside = os.path.join(self.slot.path, lock)
            with suppress(FileNotFoundError), pinned(inside) as item:
                file_trees.remove(item)
                self.syncs.add(item.folder)

    def _has_writer(self, item: PathAt) -> bool:
        status = item.status()
        if status is None or not stat.S_ISREG(status.st_mode):
            return False
        with suppress(PermissionError), item.reading() as descriptor:
            return may_have_writer(descriptor) and _is_written(item)
        return False

    def _spare_slot(self) -> PathAt:
        spares = (self.slot.beside(f"{self.move.number}.kept-{n}") for n in count(1))
        return next(spare for spare in spares if not spare.exists())

    def _stamp(self) -> str:
        status = self.place.status()
        return stamp_of(status) if status else ""

    def _fingerprint(self, item: PathAt) -> Fingerprint:
        return file_trees.fingerprint(item, self.move.locks)

    def _rename(self, source: PathAt, target: PathAt) -> None:
        rename_over(source, target)
        self.syncs.add(target.folder)

    def _remove(self, item: PathAt) -> None:
        if item.exists():
            file_trees.remove(item)
            self.syncs.add(item.folder)
