"""Collects the filesystem's events on a store, and says when they cannot be relied on."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from inspector.stores.common.listed_files import is_inside
from inspector.stores.common.walk import walk
from inspector.system.files import stamp_at
from inspector.system.mounts import may_change_unnoticed

_MOST_FOLDERS = 50_000
_MOST_PATHS = 50_000
_QUIET, _LONGEST_WAIT = 0.05, 0.3

# Without a filter our own reads would be events too.
_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]


@dataclass
class FileEvents:
    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    lost: bool = False
    """Some events were missed, so everything must be looked at."""

    def __bool__(self) -> bool:
        return bool(self.files or self.folders or self.lost)


class Watcher(events.FileSystemEventHandler):
    def __init__(
        self, trees: Sequence[str], files: Sequence[str], ignored: str, wake: Callable[[], None]
    ) -> None:
        """Watch everything under `trees` except `ignored`, and single `files`."""
        self.why_poll = ""
        """This says why events may be missed, so that the store must be polled, if they may."""
        self._trees = [
            tree
            for tree in set(trees)
            if not any(tree != other and is_inside(tree, other) for other in trees)
        ]
        folders = {os.path.dirname(path) for path in files}
        self._flat = [f for f in folders if not any(is_inside(f, tree) for tree in self._trees)]
        self._files, self._ignored, self._wake = set(files), ignored, wake
        self._lock = threading.Lock()
        self._pending, self._first_event_at, self._last_event_at = FileEvents(), 0.0, 0.0
        self._observer: BaseObserver | None = None
        self._roots: dict[str, str] = {}
        self._warnings = _WarningHandler(self)
        self._root_replaced = False

    def start(self) -> None:
        self.stop()
        self.why_poll, self._root_replaced, self._roots = "", False, self._inodes()
        logging.getLogger("watchdog").addHandler(self._warnings)
        self._observer = Observer()
        self._observer.start()
        for root, inode in self._roots.items():
            recursive = root in self._trees
            if not inode:
                self.why_poll = f"{root} is not there"
                continue
            if may_change_unnoticed(root):
                self.why_poll = "the filesystem is remote"
            try:
                if recursive and _is_huge(root):
                    self.why_poll = f"{root} has too many folders to watch"
                    for folder in {os.path.dirname(path) for path in self._files}:
                        self._observer.schedule(self, folder, event_filter=_KINDS)
                else:
                    self._observer.schedule(self, root, recursive=recursive, event_filter=_KINDS)
            except OSError as error:
                self.why_poll = f"inotify refused: {error.strerror}"

    def stop(self) -> None:
        logging.getLogger("watchdog").removeHandler(self._warnings)
        observer, self._observer = self._observer, None
        if observer:
            observer.stop()
            observer.join(2)

    def take(self) -> FileEvents:
        """Hand over the events, once they have stopped for a moment or have waited too long."""
        if self._root_replaced or self._inodes() != self._roots:
            self.start()  # a folder that was deleted and made again has lost its watch
            return FileEvents(lost=True)
        now = time.monotonic()
        with self._lock:
            if now - self._last_event_at < _QUIET and now - self._first_event_at < _LONGEST_WAIT:
                return FileEvents()
            taken, self._pending = self._pending, FileEvents()
        return taken

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        paths = {os.fsdecode(path) for path in (event.src_path, event.dest_path) if path}
        paths = {path for path in paths if self._matters(path)}
        lost = isinstance(event, events.EventsLostEvent)
        if not paths and not lost:
            return
        with self._lock:
            self._last_event_at = time.monotonic()
            self._first_event_at = self._first_event_at if self._pending else self._last_event_at
            self._pending.lost |= lost or len(self._pending.files) > _MOST_PATHS
            if not self._pending.lost:
                (self._pending.folders if event.is_directory else self._pending.files).update(paths)
        self._root_replaced = self._root_replaced or (
            event.is_directory and not paths.isdisjoint(self._roots)
        )
        self._wake()

    def _matters(self, path: str) -> bool:
        if is_inside(path, self._ignored):
            return False
        return path in self._roots or path in self._files or os.path.dirname(path) not in self._flat

    def _inodes(self) -> dict[str, str]:
        """A stamp begins with the inode, and is empty if the folder is not there."""
        return {root: stamp_at(root).partition(":")[0] for root in (*self._trees, *self._flat)}


class _WarningHandler(logging.Handler):
    """When a new folder cannot be watched, watchdog only logs it."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__(logging.WARNING)
        self._watcher = watcher

    def emit(self, record: logging.LogRecord) -> None:
        self._watcher.why_poll = "a new folder could not be watched"


def _is_huge(root: str) -> bool:
    """Whether it has too many folders to watch, or to count in a few seconds."""
    if root == "/":
        return True
    deadline, found = time.monotonic() + 3, 1
    for listed, listing in enumerate(walk(root), 1):
        found += len(listing.folders)
        if found > _MOST_FOLDERS or (found > listed and time.monotonic() > deadline):
            return True
    return False
