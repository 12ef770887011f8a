"""Keeps what workers are told up to date: the algorithms, the windows and the open files."""

from __future__ import annotations

import os
from dataclasses import replace

from inspector.stores.base import StoreInfo
from inspector.system.open_files import OpenFiles, writers_under
from inspector.triage.setup import Setup


def index_files(info: StoreInfo) -> list[str]:
    """Name the store's index, and the files that SQLite would keep beside it."""
    if not info.index:
        return []
    return [info.index, *(os.path.realpath(info.index) + end for end in ("-wal", "-shm"))]


class CurrentJob:
    def __init__(self, setup: Setup) -> None:
        self.job = setup.job
        self.open_files = OpenFiles((), 0)
        self._setup = setup

    def update(self) -> bool:
        """Take in new records and windows. Return whether a detected algorithm has changed."""
        setup, detector = self._setup, self._setup.loader.detector
        algorithm_changed = detector.run(self.job)
        index = setup.store.info.index
        self.job = replace(
            self.job,
            algorithms=dict(detector.answers),
            windows=tuple((window.start, window.end) for window in setup.windows.all()),
            listed_at=setup.listed_at(index) if index else None,
        )
        return algorithm_changed

    def update_busy_files(self) -> None:
        holders = self.find_open_files(*filter(None, [self._setup.origin_folder])).holders
        # A process that may only be reading puts no sound entry in flight. `HeldFaults` still
        # lets no fault stand while it has the file.
        busy = {one.path: str(one) for one in holders if one.certain and not one.deleted}
        self.job = replace(self.job, busy=busy)

    def find_open_files(self, *other_folders: str) -> OpenFiles:
        """Look again at who has the store's files open. Any thread may call this."""
        info = self._setup.store.info
        self.open_files = found = writers_under([*info.folders, *index_files(info), *other_folders])
        return found
