"""Keeps what a run removed, and what it is about to put in place, in a private folder.

A slot is the name in that folder with which one change trades files.
"""

from __future__ import annotations

import errno
import os
import re
from contextlib import ExitStack, suppress

from inspector.model.errors import RepairError
from inspector.repair import file_trees
from inspector.repair.bounds import Bounds, within_any
from inspector.repair.errors import refusal
from inspector.repair.target import RepairTarget
from inspector.system.durable import sync, sync_new_folder, write_all
from inspector.system.files import closing_descriptor, total_size
from inspector.system.mounts import same_mount, why_unwritable
from inspector.system.path_at import PathAt, open_folder, pinned, rename_over
from inspector.system.processes import user_name
from inspector.system.state import make_private_folder, path_token, read_document

FORMAT = 1
_MARKER, _HELD, _INCOMING = "quarantine.json", "held", "incoming"


def choose_folder(target: RepairTarget, bounds: Bounds, changed: str, run_id: int) -> str:
    """A real path that does not exist yet, from which a rename reaches `changed` if possible."""
    state = os.path.realpath(target.state)
    name = f"cache-inspector-quarantine-{path_token(state)}-{run_id}"
    folder = os.path.join(state, "quarantine", str(run_id))
    if target.quarantine:
        folder = os.path.join(os.path.realpath(target.quarantine), name)
    elif not same_mount(state, changed):
        beside = changed
        while within_any(beside, bounds.folders) and beside != os.sep:
            beside = os.path.dirname(beside)
        allowed = not within_any(beside, (*bounds.folders, *bounds.origins))
        if allowed and same_mount(beside, changed) and not why_unwritable(beside):
            folder = os.path.join(beside, f".{name}")
    while os.path.lexists(folder):  # it belongs to a run whose journal was moved away
        folder += "+"
    return folder


def held_bytes(folder: str) -> int:
    return total_size(os.path.join(folder, _HELD, ""))


def is_there(folder: str) -> bool:
    """Whether anything of ours is left in it. The marker is the last to go."""
    return os.path.lexists(os.path.join(folder, _MARKER))


def require_known_format(folder: str) -> None:
    read_document(os.path.join(folder, _MARKER), FORMAT)


def destroy(folder: str) -> None:
    """Delete a run's quarantine for good."""
    if not os.path.lexists(folder):
        return
    with pinned(folder) as place:
        with place.entered() as entered:
            _require_ours(entered, folder)
            for name in (_HELD, _INCOMING, f"{_MARKER}.new", _MARKER):
                file_trees.remove(place.child(entered, name))
            sync(entered)
        try:
            os.rmdir(place.name, dir_fd=place.folder)
        except OSError as error:
            # The folder stays if someone else has put a file in it, or keeps it from going.
            if error.errno == errno.EIO:
                raise
        sync(place.folder)


def _require_ours(descriptor: int, folder: str) -> None:
    owner = os.fstat(descriptor).st_uid
    if owner != os.geteuid():
        raise RepairError(
            f"The quarantine {folder} belongs to {user_name(owner)}, so it cannot be trusted.",
            hint="Run as the user who made the repair, or choose a folder with --quarantine.",
        )


class Quarantine:
    """The folder is made if need be, and is held open until `stack` closes."""

    def __init__(self, folder: str, stack: ExitStack, *, must_exist: bool) -> None:
        self.folder = folder
        marked = read_document(os.path.join(folder, _MARKER), FORMAT) is not None
        if must_exist and not marked:
            raise refusal(
                f"The quarantine {folder} is gone.",
                "Mount its disk or put the folder back, then run the command again.",
            )
        make_private_folder(folder)
        top = stack.enter_context(closing_descriptor(open_folder(folder)))
        _require_ours(top, folder)
        marker = PathAt(top, _MARKER, os.path.join(folder, _MARKER))
        for name in (_HELD, _INCOMING):
            with suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=top)
        self._held = stack.enter_context(marker.beside(_HELD).entered())
        self._incoming = stack.enter_context(marker.beside(_INCOMING).entered())
        if not marked:
            staged = marker.beside(f"{_MARKER}.new")
            file_trees.remove(staged)
            with staged.creating() as descriptor:
                write_all(descriptor, b'{"format": %d}\n' % FORMAT)
                sync(descriptor)
            rename_over(staged, marker)
            sync_new_folder(folder)

    def slot(self, name: str) -> PathAt:
        return PathAt(self._held, os.path.basename(name), os.path.join(self.folder, _HELD, name))

    def new_slot(self, number: int, path: str) -> PathAt:
        """The slot is named so that a person can find a file without the journal."""
        label = re.sub(r"[^A-Za-z0-9._-]+", "_", os.path.basename(path))[-80:]
        return self.slot(f"{number}-{label}")

    def last_number(self) -> int:
        """The highest number of any slot. A kill may have left some that the journal lacks."""
        found = (re.match(r"[0-9]+", name) for name in os.listdir(self._held))
        return max((int(number[0]) for number in found if number), default=0)

    def incoming(self, name: str) -> PathAt:
        return PathAt(self._incoming, name, os.path.join(self.folder, _INCOMING, name))

    def clear_incoming(self) -> None:
        for name in os.listdir(self._incoming):
            file_trees.remove(self.incoming(name))
