"""Refuses, before the first step, whatever can be seen to go wrong. Writes nothing."""

from __future__ import annotations

import math
import os
import stat
import time
from collections import Counter
from dataclasses import dataclass

from inspector.model.errors import RepairError
from inspector.model.plan import Plan
from inspector.model.step import SQLITE, Book, PutBlob, PutFile, QuarantineFile
from inspector.model.text import byte_size
from inspector.repair import quarantine
from inspector.repair.bounds import Bounds, within_any
from inspector.repair.execute.actions import CHUNK_ACTIONS
from inspector.repair.execute.edit_text import busy_books, require_one_name
from inspector.repair.history import require_none_unfinished
from inspector.repair.journal.file import RESERVE
from inspector.repair.journal.run_folders import next_run_id
from inspector.repair.locking import require_free
from inspector.repair.target import RepairTarget
from inspector.system.mounts import (
    free_bytes,
    mount_points,
    nearest_folder,
    same_mount,
    why_unwritable,
)
from inspector.system.sqlite.owners import require_safe_to_write

_BYTES_PER_STEP = 1024  # of journal and saved plan, beside the records themselves
_UNCHANGED = "Nothing was changed."


@dataclass(frozen=True)
class Room:
    quarantine: str
    """The folder that would hold what the repair removes."""
    free_bytes: int
    """The free space there."""


def require_same_store(plan: Plan, target: RepairTarget) -> None:
    if os.path.realpath(plan.store) != os.path.realpath(target.store):
        raise RepairError(
            f"The plan was made for {plan.store}, not for {target.store}. {_UNCHANGED}",
            hint="Give that store's path, or make a new plan.",
        )


def survey(plan: Plan, target: RepairTarget) -> Room:
    """The caller holds the store's lock."""
    require_same_store(plan, target)
    require_none_unfinished(target)
    try:
        return _survey(plan, target, Bounds(target))
    except OSError as error:
        raise RepairError(
            f"Cannot look at {error.filename or target.store}: {error.strerror}. {_UNCHANGED}",
            hint="Run as the cache's owner, or with sudo.",
        ) from None


def _survey(plan: Plan, target: RepairTarget, bounds: Bounds) -> Room:
    files, books = _targets(plan, bounds)
    _require_writable(
        target.state, "keep a journal", "Set CACHE_INSPECTOR_STATE to another folder."
    )
    parents = dict.fromkeys(os.path.dirname(path) for path in (*files, *books.values()))
    for parent in parents:
        hint = "Run as the cache's owner or with sudo, on a filesystem that is mounted read-write."
        _require_writable(parent, "repair the store", hint)
    _require_editable(books)
    for lock in {lock for action in plan.actions for lock in action.locks}:
        require_free(lock, bounds)
    changed = nearest_folder(next(iter(parents), os.path.realpath(target.store)))
    folder = quarantine.choose_folder(target, bounds, changed, next_run_id(target.state))
    if target.quarantine and within_any(folder, (*bounds.origins, *files)):
        raise RepairError(
            f"The quarantine cannot be in {target.quarantine}: that is in an origin, or in a "
            f"folder that the repair moves. {_UNCHANGED}",
            hint="Choose another folder with --quarantine.",
        )
    _require_writable(folder, "make the quarantine", "Choose another folder with --quarantine.")
    _require_space(plan, books, target.state, changed, folder)
    return Room(folder, free_bytes(folder))


def _targets(plan: Plan, bounds: Bounds) -> tuple[list[str], dict[Book, str]]:
    files: list[str] = []
    books: dict[Book, str] = {}
    try:
        for action in plan.actions:
            for step in action.steps:
                if isinstance(step, QuarantineFile | PutFile):
                    files.append(bounds.path_of(step))
                elif step.book not in books:
                    books[step.book] = bounds.path_of(step)
    except RepairError as error:
        raise RepairError(
            f"The plan is refused: {error.message} {_UNCHANGED}", hint="Make a new plan."
        ) from None
    return files, books


def _require_writable(folder: str, purpose: str, hint: str) -> None:
    if reason := why_unwritable(folder):
        raise RepairError(f"Cannot {purpose}: {reason}. {_UNCHANGED}", hint=hint)


def _require_editable(books: dict[Book, str]) -> None:
    points = mount_points()
    for book, path in books.items():
        if not os.path.lexists(path):
            continue  # its actions will be skipped
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise RepairError(f"{path} is no longer a file. {_UNCHANGED}", hint="Check it again.")
        require_one_name(path, status)
        if path in points:
            raise RepairError(
                f"{path} is bind-mounted, so it cannot be changed safely from here. {_UNCHANGED}",
                hint="Repair it at its own path on the host, or mount its whole folder.",
            )
        writable = os.access(path, os.W_OK, effective_ids=True)
        if not (writable if book.format == SQLITE else os.geteuid() in (0, status.st_uid)):
            raise RepairError(
                f"This user has no permission to rewrite {path}. {_UNCHANGED}",
                hint="Run as the cache's owner, or with sudo.",
            )
        if book.format == SQLITE:
            try:
                require_safe_to_write(path)
            except RepairError as error:
                raise RepairError(f"{error.message} {_UNCHANGED}", hint=error.hint) from None
    texts = [path for book, path in books.items() if book.format != SQLITE]
    for pause in (0.1, 0.2, 0):  # an owner that saves often is no obstacle; one that holds on is
        busy = busy_books(texts) if texts else {}
        texts = list(busy)
        time.sleep(pause if busy else 0)
    for refusal in busy.values():
        raise RepairError(f"{refusal.message} {_UNCHANGED}", hint=refusal.hint)


def _require_space(
    plan: Plan, books: dict[Book, str], state: str, changed: str, folder: str
) -> None:
    steps = [step for action in plan.actions for step in action.steps]
    edits = [step for step in steps if not isinstance(step, QuarantineFile | PutFile)]
    sizes = {
        book: os.path.getsize(books[book]) * math.ceil(number / CHUNK_ACTIONS)
        for book, number in Counter(step.book for step in edits).items()
        if book.format != SQLITE and os.path.exists(books[book])
    }
    rewritten = sum(sizes.values())
    blobs = sum(step.size for step in edits if isinstance(step, PutBlob))
    old_rows = sum(
        action.quarantine_bytes * 4 // 3
        for action in plan.actions
        if any(getattr(getattr(s, "book", None), "format", "") == SQLITE for s in action.steps)
    )
    journal = 2 * RESERVE + _BYTES_PER_STEP * len(steps) + 4 * sum(len(s.old) for s in edits)
    needs = [(state, journal), (folder, plan.download_bytes + rewritten + old_rows)]
    needs.append((changed, 2 * blobs))
    if not same_mount(folder, changed):
        needs.append((folder, plan.quarantine_bytes - plan.index_bytes + rewritten))
        needs.append((changed, plan.download_bytes - blobs + rewritten))
    by_device: Counter[int] = Counter()
    for path, size in needs:
        by_device[os.stat(nearest_folder(path)).st_dev] += size
    for path, _ in needs:
        existing = nearest_folder(path)
        needed, free = by_device[os.stat(existing).st_dev], free_bytes(existing)
        if needed > free and os.statvfs(existing).f_blocks:  # some filesystems report no size
            raise RepairError(
                f"The repair needs {byte_size(needed)} of free space at {existing}, which has "
                f"{byte_size(free)}. {_UNCHANGED}",
                hint="Free some space, repair fewer entries, or choose another disk with "
                "--quarantine or CACHE_INSPECTOR_STATE.",
            )
