"""Tells the owner's writes since the plan from the traces of our own earlier steps."""

from __future__ import annotations

import os
from collections.abc import Iterable

from inspector.model.plan import Guard
from inspector.repair import file_trees
from inspector.repair.errors import ChangedError
from inspector.repair.journal.lines import Move
from inspector.repair.journal.state import JournalState
from inspector.system.files import stamp_at


def changed_since_plan(guard: Guard) -> ChangedError:
    return ChangedError(f"{guard.path} has changed since the plan was made.")


class Guards:
    """Every guard was compared exactly before the run's first change; this is for later."""

    def __init__(self, journal_state: JournalState) -> None:
        self._journal_state, self._read = journal_state, 0
        self._trails: dict[str, tuple[Move, Move]] = {}
        """For a path, the first and the last of our moves with no other write between them."""
        self._renamed: set[str] = set()
        self._databases = set(journal_state.header.databases)
        self._stirred = {
            os.path.realpath(os.path.dirname(lock.path))
            for lock in {lock for subject in journal_state.subjects for lock in subject.locks}
            if lock.style == "folder"
        }
        """Folders in which we have made or removed a name."""
        self._answers: dict[tuple[Guard, str], bool] = {}

    def require(self, guards: Iterable[Guard]) -> None:
        for guard in guards:
            now = stamp_at(guard.path)
            if now != guard.stamp:
                self._catch_up()
                if (guard, now) not in self._answers:
                    self._answers[guard, now] = self._is_our_doing(guard, now)
                if not self._answers[guard, now]:
                    raise changed_since_plan(guard)

    def _catch_up(self) -> None:
        for change in self._journal_state.made[self._read :]:
            self._answers.clear()
            self._stirred.add(os.path.dirname(change.path))
            if isinstance(change, Move):
                first, last = self._trails.get(change.path, (change, change))
                self._trails[change.path] = (
                    first if last.after == change.before else change,
                    change,
                )
                self._renamed.add(but_ctime(change.stamp))
        self._read = len(self._journal_state.made)

    def _is_our_doing(self, guard: Guard, now: str) -> bool:
        real = os.path.realpath(guard.path)
        if real in self._databases:
            return True  # its rows are compared one by one
        if now and but_ctime(now) == but_ctime(guard.stamp) and but_ctime(now) in self._renamed:
            return True  # a rename changes the ctime that all of a file's hard links share
        if real in self._stirred and now.partition(":")[0] == guard.stamp.partition(":")[0]:
            return True
        parent, name = os.path.split(guard.path)
        for path in (os.path.join(os.path.realpath(parent), name), real):
            if path in self._trails:
                first, last = self._trails[path]
                was_file = (first.before or "").startswith("file:")
                as_planned = not was_file or but_ctime(first.stamp) == but_ctime(guard.stamp)
                return as_planned and _is_as_left(last)
        while real != os.sep:
            real = os.path.dirname(real)
            if real in self._trails and not self._trails[real][1].scaffold:
                return _is_as_left(self._trails[real][1])
        return False


def but_ctime(stamp: str) -> str:
    return stamp.rpartition(":")[0]


def _is_as_left(move: Move) -> bool:
    try:
        return file_trees.fingerprint_at(move.path, move.locks) == move.after
    except OSError:
        return False
