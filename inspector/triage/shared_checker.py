"""Lets any thread use the checker. The lock that makes them take turns never leaves this file."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from inspector.model.errors import StoredDataError, StoreError
from inspector.model.plan import Remedy
from inspector.model.run import Outcome, Run
from inspector.model.verdict import Verdict
from inspector.model.window import Span, Window
from inspector.system.open_files import OpenFiles
from inspector.triage.catalog.writer import Changes
from inspector.triage.checker import Checker, Report
from inspector.triage.progress import Progress
from inspector.triage.setup import Setup

if TYPE_CHECKING:
    from inspector.triage.watch.live import Live

_Result = TypeVar("_Result")


class SharedChecker:
    """Its properties, `open_files` and `close` never wait. The other methods take turns."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._checker, self._lock = Checker(setup), threading.RLock()
        self._live: Live | None = None

    @property
    def progress(self) -> Progress:
        return self._checker.progress

    @property
    def download_bytes(self) -> int:
        return self._checker.download_bytes

    def open_files(self, *, fresh: bool = False) -> OpenFiles:
        """Say who had the store's files open when we last looked or, with `fresh`, has now."""
        current = self._checker.current
        return current.find_open_files() if fresh else current.open_files

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._checker.queues.dismiss()
        self.setup.catalog.close()

    def load(self) -> None:
        self.guarded(self._checker.load)

    def check(
        self, report: Report | None, announce: Callable[[int], None] | None, *, changed_only: bool
    ) -> None:
        self.guarded(lambda: self._checker.run(report, announce, changed_only=changed_only))

    def go_live(self) -> Live:
        from inspector.triage.watch.live import Live  # watchdog is slow to import

        self._live = Live(self._checker, self.guarded)
        self._live.start()
        return self._live

    def recheck(self, numbers: Iterable[int], *, online: bool, wait: bool) -> None:
        with self._lock:
            self._checker.recheck(numbers, online=online)
            if wait or not self._live:
                self._checker.finish(urgent_only=True)

    def add_window(self, start: float, end: float, reason: str) -> Window:
        with self._lock:
            window = self.setup.windows.add(start, end, reason)
            self._checker.conclude()
        return window

    def add_evidence(self, spans: Sequence[Span]) -> None:
        with self._lock:
            self.setup.windows.note(spans, self.setup.margin)
            if unsaved := self.setup.windows.unsaved:
                raise StoredDataError(unsaved, hint="Make room there, and try again.")
            self._checker.conclude()

    def remove_window(self, window_id: int) -> Window:
        with self._lock:
            window = self.setup.windows.remove(window_id)
            self._checker.conclude()
        return window

    def change_store(self, change: Callable[[], Run]) -> tuple[Run, dict[str, Verdict]]:
        """Run a repair or an undo while no result is recorded, and then check what it changed.

        Return the run, and the new verdicts of its entries by id.
        """
        with self._lock:
            run = change()
            return run, self.guarded(lambda: self._verdicts_after(run))

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """Do work on the catalog in turn. If the catalog fails, make it anew and start again."""
        with self._lock:
            while True:
                try:
                    return work()
                except sqlite3.DatabaseError as error:
                    if self.setup.catalog.in_memory:
                        raise
                    self._checker.abandon()
                    self.setup.catalog.rebuild(error)
                    if self._live:
                        self._live.check_again()

    def _verdicts_after(self, run: Run) -> dict[str, Verdict]:
        catalog, changes = self.setup.catalog, Changes()
        try:
            changes = self._checker.load()
        except StoreError:
            # With its last entry evicted, a store may no longer be one.
            evicted = (
                result.entry_id
                for result in run.results
                if (result.remedy, result.outcome) == (Remedy.EVICT, Outcome.DONE)
            )
            catalog.remove(catalog.selection.with_ids(evicted))
        numbers = catalog.selection.with_ids(result.entry_id for result in run.results)
        self.recheck(
            numbers
            + changes.to_check
            + self.setup.catalog.worklists.changed_files(self.setup.origin_folder),
            online=False,
            wait=True,
        )
        return {row.entry.id: row.verdict for row in catalog.selection.rows(numbers)}
