"""Tells the owner's writes since the plan from the traces of our own earlier steps."""

from __future__ import annotations

import os
from collections.abc import Iterable

from inspector.model.plan import Guard
from inspector.repair.errors import ChangedError
from inspector.repair.file_trees import is_as_left
from inspector.repair.journal.lines import Move
from inspector.repair.journal.state import JournalState
from inspector.system.files import stamp_at, without_ctime


def changed_since_plan(guard: Guard) -> ChangedError:
    return ChangedError(f"{guard.path} has changed since the plan was made.")


class Guards:
    """Checks guards during a run, allowing for our own changes. At its start they match exactly."""

    def __init__(self, journal_state: JournalState) -> None:
        self._journal_state, self._changes_seen = journal_state, 0
        self._histories: dict[str, tuple[Move, Move]] = {}
        """The first and the last of our moves of each path, with no other write between them."""
        self._renamed: set[str] = set()
        self._databases = set(journal_state.header.databases)
        self._touched_folders = {
            os.path.realpath(os.path.dirname(lock.path))
            for lock in {lock for summary in journal_state.actions for lock in summary.locks}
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
        for change in self._journal_state.made[self._changes_seen :]:
            self._answers.clear()
            self._touched_folders.add(os.path.dirname(change.path))
            if isinstance(change, Move):
                first, last = self._histories.get(change.path, (change, change))
                if last.after != change.before:
                    first = change
                self._histories[change.path] = first, change
                self._renamed.add(without_ctime(change.stamp))
        self._changes_seen = len(self._journal_state.made)

    def _is_our_doing(self, guard: Guard, now: str) -> bool:
        real = os.path.realpath(guard.path)
        if real in self._databases:
            return True  # its rows are compared one by one
        planned = without_ctime(guard.stamp)
        if now and without_ctime(now) == planned and planned in self._renamed:
            return True  # a rename changes the ctime that all of a file's hard links share
        same_inode = now.partition(":")[0] == guard.stamp.partition(":")[0]
        if real in self._touched_folders and same_inode:
            return True
        parent, name = os.path.split(guard.path)
        for path in (os.path.join(os.path.realpath(parent), name), real):
            if path in self._histories:
                first, last = self._histories[path]
                was_file = (first.before or "").startswith("file:")
                as_planned = not was_file or without_ctime(first.stamp) == planned
                return as_planned and is_as_left(last)
        while real != os.sep:
            real = os.path.dirname(real)
            _, above = self._histories.get(real, (None, None))
            if above and not above.scaffold:
                return is_as_left(above)
        return False
