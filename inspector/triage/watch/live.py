"""Keeps the catalog true while the store changes, from a thread of its own."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from enum import StrEnum

from inspector.model.errors import InspectorError
from inspector.stores.common.listed_files import is_inside
from inspector.system.files import stamp_at
from inspector.system.state import state_root
from inspector.triage.catalog.columns import IN_FLIGHT, UNCHECKED
from inspector.triage.catalog.writer import AMONG, as_json
from inspector.triage.checker import Checker
from inspector.triage.watch.feed import Feed
from inspector.triage.watch.file_events import Heard, Watcher

_TICK = 0.05
_MOST_FOLLOWED = 20_000
_POLL, _SLOW_RESCAN, _IN_FLIGHT_AGAIN = 0.5, 60.0, 1.0


class Mode(StrEnum):
    STARTING = "STARTING"
    LIVE = "LIVE"
    POLLING = "POLLING"
    NOT_WATCHING = "NOT WATCHING"


class Live:
    def __init__(self, checker: Checker, rebuild: Callable[[sqlite3.DatabaseError], None]) -> None:
        """`rebuild` replaces a catalog that has failed, and calls `check_again`."""
        self.feed = checker.listener = Feed(checker.selection)
        self._checker, self._rebuild = checker, rebuild
        self._trouble, self._watching = "", False
        self._stop, self._again = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="live", daemon=True)
        self._parts: set[str] = set()
        self._next_load = self._next_rescan = self._next_in_flight = 0.0
        self._windows_stamp = self._swept = ""
        self._next_sweep = 0.0
        self._sweep_began: float | None = None
        self._watched = self._places()
        self._watcher = Watcher(*self._watched, state_root(), checker.wakeup.set)

    def _places(self) -> tuple[list[str], list[str]]:
        """The folders and the single files to watch."""
        info = self._checker.loader.store.info
        files = [info.index, os.path.realpath(info.index)] if info.index else []
        trees = list(info.folders) if info.family == "content" or not info.index else []
        trees += filter(None, [self._checker.setup.origin_folder])
        return trees, files + [f"{path}-wal" for path in files]

    @property
    def mode(self) -> Mode:
        if self._trouble or self._stop.is_set():
            return Mode.NOT_WATCHING
        if not self._watching:
            return Mode.STARTING
        return Mode.POLLING if self._watcher.deaf else Mode.LIVE

    @property
    def reason(self) -> str:
        """Why the mode is not `LIVE`."""
        return self._trouble or self._watcher.deaf

    def start(self) -> None:
        self._again.set()
        self._thread.start()

    def check_again(self) -> None:
        """Read the store and hash every entry anew."""
        self._again.set()
        self._checker.wakeup.set()

    def stop(self) -> None:
        self._stop.set()
        self._checker.loader.stopped = True
        self._checker.wakeup.set()
        if self._thread.is_alive():
            self._thread.join(3)

    def _run(self) -> None:
        checker = self._checker
        try:
            while not self._stop.is_set():
                with checker.lock:
                    self._guarded_step()
                time.sleep(0.002)  # lets a thread that waits for the lock have it
                checker.wakeup.wait(_TICK)
        except InterruptedError:
            pass
        except Exception as error:
            # Whatever went wrong, the view must not go on looking live.
            self._trouble = f"The check stopped: {type(error).__name__}: {error}"
        finally:
            self._watcher.stop()

    def _guarded_step(self) -> None:
        try:
            self._step()
        except InspectorError as error:
            self._trouble = str(error)
            self._next_load = self._next_rescan = time.monotonic() + _POLL
        except sqlite3.DatabaseError as error:
            self._rebuild(error)

    def _step(self) -> None:
        checker, now = self._checker, time.monotonic()
        if self._again.is_set() and now >= self._next_load:
            self._swept = checker.loader.index_stamp
            checker.load()
            # Before any file is read, so that no change falls between the two.
            self._watcher.start()
            checker.start()
            self._again.clear()
            self._trouble, self._watching = "", True
            self._parts.update([""] if checker.loader.index_changed else [])
            self._next_rescan = time.monotonic() + _POLL
        if not self._watching:
            return
        if (places := self._places()) != self._watched:  # an empty index has shown what it is
            self._watcher.stop()
            self._watched, self._next_rescan = places, now
            self._watcher = Watcher(*places, state_root(), checker.wakeup.set)
            self._watcher.start()
        heard = self._watcher.take()
        if heard.lost or now >= self._next_rescan:
            self._rescan()
        elif heard:
            self._follow(heard)
        if self._parts and now >= self._next_load:
            self._reload()
        if now >= self._next_in_flight and not checker.has_urgent_work:
            self._tend()
        self._sweep(now)
        checker.advance()

    def _sweep(self, now: float) -> None:
        """After a commit any cell may hold other bytes under the same record."""
        checker = self._checker
        if checker.has_bulk_work:
            return
        if self._sweep_began is not None:
            self._next_sweep = now + max(_POLL / 2, (now - self._sweep_began) * 2)
            self._sweep_began = None
        if now >= self._next_sweep and (stamp := checker.loader.index_stamp) != self._swept:
            self._swept, self._sweep_began = stamp, now
            checker.sweep_cells()

    def _follow(self, heard: Heard) -> None:
        checker = self._checker
        touched = map(checker.loader.store.part_touched_by, heard.files | heard.folders)
        self._parts.update(part for part in touched if part is not None)
        origin = (
            checker.setup.origin_folder if checker.loader.store.info.family == "content" else None
        )
        if origin and any(is_inside(path, origin) for path in heard.files | heard.folders):
            # The catalog knows entries by their cached files, not by their objects.
            self._next_rescan = min(self._next_rescan, time.monotonic() + _POLL / 2)
        numbers = checker.selection.having("path", heard.files)
        numbers += checker.selection.under(*heard.folders)
        if len(numbers) > _MOST_FOLLOWED:
            self._rescan()
        else:
            self._recheck(checker.changed_files(f"n {AMONG}", [as_json(numbers)]))

    def _recheck(self, numbers: Sequence[int]) -> None:
        self.feed.touched(numbers)
        self._checker.recheck(numbers)

    def _reload(self) -> None:
        started = time.monotonic()
        self._checker.reload(sorted(self._parts))
        self._parts.clear()
        self._trouble = ""
        self._next_load = time.monotonic() + (time.monotonic() - started) * 2

    def _rescan(self) -> None:
        """Look at everything without hashing it: for polling, and for what inotify misses."""
        checker, started = self._checker, time.monotonic()
        if self._trouble or checker.loader.index_changed or not checker.loader.store.info.index:
            self._parts.add("")
            self._reload()
        self._recheck(checker.changed_files(f"base != {UNCHECKED}"))
        spent = time.monotonic() - started
        pause = max(_POLL, spent * 4) if self._watcher.deaf else max(_SLOW_RESCAN, spent * 50)
        self._next_rescan = time.monotonic() + pause

    def _tend(self) -> None:
        """Closing a file raises no event, and neither does another process's new window."""
        checker, started = self._checker, time.monotonic()
        checker.recheck(checker.selection.numbers_where(f"base = {IN_FLIGHT}"))
        if (stamp := stamp_at(checker.windows.path)) != self._windows_stamp:
            self._windows_stamp = stamp
            checker.conclude()
        if self._watcher.deaf:
            self._next_rescan = min(self._next_rescan, started + _SLOW_RESCAN / 12)
        spent = time.monotonic() - started
        self._next_in_flight = time.monotonic() + max(_IN_FLIGHT_AGAIN, spent * 20)
