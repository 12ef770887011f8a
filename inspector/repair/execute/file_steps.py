"""Turns file steps, and their reversals, into moves."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable

from inspector.model.errors import InspectorError, RepairError
from inspector.repair import file_trees
from inspector.repair.bounds import is_within
from inspector.repair.errors import ChangedError, Failures, as_failure
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.execute.downloads import Download
from inspector.repair.journal.lines import Move, Part
from inspector.system.files import stamp_at
from inspector.system.mounts import mount_points
from inspector.system.ownership import Ownership
from inspector.system.path_at import pinned, rename_new


def take(run: ActiveRun, real: str, part: Part, locks: tuple[str, ...]) -> Move | None:
    """The move that takes `real` to quarantine, or None if nothing is there."""
    stamp = stamp_at(real)
    is_folder = os.path.isdir(real) and not os.path.islink(real)
    if is_folder and any(is_within(point, real) for point in mount_points()):
        raise RepairError(f"{real} cannot be moved: a filesystem is mounted at or inside it.")
    before = file_trees.fingerprint_at(real, locks)
    if before is None:
        return None
    number, slot = run.new_slot(real)
    return Move(number, real, slot.name, before, None, (part,), stamp, locks=locks)


def put(run: ActiveRun, real: str, part: Part, download: Download) -> Move | None:
    """The move that puts a download in its existing folder, or None if its bytes are there."""
    stamp = stamp_at(real)
    with pinned(real) as place:
        status = place.status()
        if status is None or stat.S_ISLNK(status.st_mode):
            ownership = Ownership.for_file_in(place.folder)
        elif not stat.S_ISREG(status.st_mode):
            raise RepairError(f"{real} is a folder, pipe or device, so no file can replace it.")
        else:
            try:
                with place.reading() as old:
                    ownership = Ownership.of(old).for_other_bytes()
            except PermissionError:
                ownership = Ownership(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode))
        before = file_trees.fingerprint(place)
    if before == download.fingerprint:
        return None
    with download.file.reading() as staged:
        run.syncs.add(staged)
        ownership.give_to(staged)
    number, slot = run.new_slot(real)
    rename_new(download.file, slot)
    run.syncs.add(slot.folder)
    return Move(number, real, slot.name, before, download.fingerprint, (part,), stamp)


def make_parents(run: ActiveRun, wanted: Iterable[tuple[str, Part]], *, kept: bool) -> Failures:
    """Make the missing folders above each path. Unless `kept`, undo removes them again."""
    failures: Failures = {}
    while wanted := [(path, part) for path, part in wanted if _missing_parent(path)]:
        batch: dict[str, Move] = {}
        needs = {}
        for path, part in wanted:
            folder = needs[part.action] = _missing_parent(path) or os.path.dirname(path)
            try:
                if folder not in batch:
                    batch[folder] = _new_folder(run, folder, () if kept else (part,))
            except (OSError, InspectorError) as error:
                failures[part.action] = as_failure(error, folder)
        unmade = run.make(list(batch.values()))
        for action, folder in needs.items():
            if action not in failures and not os.path.isdir(folder):
                gone = ChangedError(f"Its owner removed {folder} just now.")
                failures[action] = unmade.get(batch[folder], gone)
        wanted = [(path, part) for path, part in wanted if part.action not in failures]
    return failures


def _missing_parent(path: str) -> str | None:
    """The topmost folder above `path` that is not there."""
    missing = None
    while not os.path.lexists(path := os.path.dirname(path)):
        missing = path
    return missing


def _new_folder(run: ActiveRun, real: str, parts: tuple[Part, ...]) -> Move:
    run.bounds.file(real)
    with pinned(real) as place:
        ownership = Ownership.for_folder_in(place.folder)
    number, slot = run.new_slot(real)
    os.mkdir(slot.name, 0o700, dir_fd=slot.folder)
    with slot.entered() as staged:
        run.syncs.add(staged)
        ownership.give_to(staged)
    run.syncs.add(slot.folder)
    return Move(number, real, slot.name, None, file_trees.fingerprint(slot), parts, scaffold=True)


def needs_reversing(run: ActiveRun, move: Move) -> bool:
    """Whether `move` still needs reversing. Raises if reversing it would lose data."""
    if run.bounds.file(move.path) != move.path:
        raise ChangedError(f"A folder above {move.path} has become a symbolic link.")
    if move.scaffold and os.path.isdir(move.path) and os.listdir(move.path):
        raise ChangedError(f"{move.path} is in use.")
    there = file_trees.fingerprint_at(move.path, move.locks)
    if there == move.before:
        return False
    if there != move.after:
        did = "removed" if there is None else "written"
        raise ChangedError(f"Its owner has {did} {move.path} since the repair.")
    slot = run.quarantine.slot(move.slot)
    if file_trees.fingerprint(slot) != move.before:
        raise RepairError(f"Its copy in quarantine, {slot.path}, is gone or has changed.")
    return True
