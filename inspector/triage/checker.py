"""Drives a check: store to catalog, catalog to workers, results back, then the conclusions."""

from __future__ import annotations

import math
import os
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from inspector.model.errors import StoreError
from inspector.model.window import DEFAULT_MARGIN
from inspector.system.open_files import OpenFiles, writers_under
from inspector.triage import conclusions
from inspector.triage.catalog.codec import from_column
from inspector.triage.catalog.columns import GONE, LAST_FAULT, OK, Flag, Listing, Result
from inspector.triage.catalog.selection import Selection
from inspector.triage.catalog.writer import AMONG, Catalog, Changes, as_json
from inspector.triage.changed_files import changed_files
from inspector.triage.held_faults import HeldFaults, as_in_flight
from inspector.triage.job import Job
from inspector.triage.loader import Loader, Put
from inspector.triage.past_results import PastResults
from inspector.triage.progress import Phase, Progress
from inspector.triage.windows.saved import SavedWindows
from inspector.triage.workers.pools import WORTH_PROCESSES, Workers, threads
from inspector.triage.workers.queue import WorkQueue

_MOST_PARTS, _LAST_RELOADS = 500, 6
_READ_AHEAD = 20_000
_CONCLUDE_EVERY = 1.0
_OUTAGE_SECONDS = 3.5


class Listener:
    """Hears what a checker does, in the checker's thread. This one ignores everything."""

    def loaded(self, changes: Changes) -> None:
        pass

    def recorded(self, results: Sequence[Result]) -> None:
        pass

    def concluded(self) -> None:
        pass


@dataclass(frozen=True)
class Setup:
    job: Job
    hire: Callable[[int], Workers]
    """Gives the workers for so many entries."""
    listed_at: Callable[[str], float | None]
    """When its owner last wrote the index."""
    margin: float = DEFAULT_MARGIN
    origin_folder: str | None = None
    remote: bool = False
    """Whether checking an entry may download it."""


class Checker:
    """Hold `lock` to call it from more than one thread."""

    def __init__(
        self,
        loader: Loader,
        catalog: Catalog,
        past_results: PastResults,
        windows: SavedWindows,
        setup: Setup,
    ) -> None:
        self.loader, self.catalog, self.windows, self.setup = loader, catalog, windows, setup
        self.selection = Selection(catalog.database)
        self.lock, self.wakeup = threading.RLock(), threading.Event()
        self.listener = Listener()
        self.before_download: Callable[[int], None] = lambda size: None
        self.census, self.download_bytes = OpenFiles((), 0), 0
        self.past_results, self._job = past_results, setup.job
        self._bulk = WorkQueue(setup.hire, catalog.items, self.wakeup.set)
        # Apart, so that a file that has just changed never waits behind a large one.
        self._urgent = WorkQueue(self._hire_urgent, catalog.items, self.wakeup.set)
        self._online: set[int] = set()
        self._confirming = WorkQueue(lambda _: threads(8), catalog.items, self.wakeup.set)
        self._held_faults = HeldFaults()
        self._phase, self._started, self._ended = Phase.READING, time.monotonic(), 0.0
        self._total = 0
        self._total_bytes: int | None = None
        self._new_faults: list[int] = []
        self._deepened: set[int] = set()
        self._unconcluded_since: float | None = None
        self._witnessed, self._reloads_left = False, math.inf
        self._retry_at: float | None = None
        self._next_conclusion = self._next_look = 0.0

    @property
    def progress(self) -> Progress:
        if self._phase is Phase.READING:
            return Progress(Phase.READING, 0, self.loader.read_so_far, 0, 0)
        seconds = (self._ended or time.monotonic()) - self._started
        done = self._total if self._ended else max(0, self._total - len(self._bulk))
        read = self._bulk.bytes_read
        return Progress(self._phase, done, self._total, read, seconds, self._total_bytes)

    @property
    def has_urgent_work(self) -> bool:
        return bool(len(self._urgent) or len(self._confirming) or len(self._held_faults))

    def load(self, parts: Sequence[str] | None = None, add: Put | None = None) -> Changes:
        """Read the store's records. What changed is left unchecked."""
        self.windows.refresh()
        self.catalog.set_windows(self.windows.all())
        changes = self.loader.load(parts, add)
        self._update_job()
        self._held_faults.forget(number for number, _ in changes.removed)
        if changes.removed:
            self._note_unconcluded()
        self.listener.loaded(changes)
        return changes

    def run(self, report: Callable[[Progress], None] | None, *, changed_only: bool) -> None:
        """A whole check, to its end."""
        # A superseded record is hashed in vain while streaming, and must not be downloaded in vain.
        if self.setup.remote or not self.catalog.is_empty():
            self.load()
            self.start(changed_only=changed_only)
        else:
            self._stream(eager=report is not None)
        self.finish(report)

    def _stream(self, *, eager: bool) -> None:
        """Check entries while the rest are being read. `eager`: learn their number soon instead."""
        self._begin_pass()
        sizes: list[int | None] = []

        def add(listings: Sequence[Listing]) -> None:
            self._bulk.add(self.catalog.defer(listings))
            self._total += len(listings)
            known = [listing[5] for listing in listings]
            sizes.append(None if None in known else sum(known))
            while self._total >= WORTH_PROCESSES and len(self._held_faults) < _READ_AHEAD:
                self.wakeup.clear()
                self._update_job()
                self._record(self._held_faults.sift(self._bulk.collect()))
                self._bulk.hand_out(self._job)
                if eager or len(self._bulk) < _READ_AHEAD:
                    break
                self.wakeup.wait(0.05)
            if self.catalog.deferred > _READ_AHEAD * 3:
                self.catalog.flush()

        changes = self.load(add=add)
        self.recheck(changes.added + changes.rewritten)
        self._expect_bytes(None if None in sizes else sum(filter(None, sizes)))

    def reload(self, parts: Sequence[str] | None = None) -> Changes:
        """Read the store's records, and check those that changed."""
        changes = self.load(parts)
        self.recheck(changes.added + changes.rewritten)
        return changes

    def start(self, *, changed_only: bool = False) -> None:
        """Begin a pass over the catalog's entries. Those inside windows go first."""
        settled = f"base = {OK} AND NOT flags & {Flag.CELL}" if changed_only else "0"
        numbers = self.selection.numbers_where(
            [f"NOT ({settled}) AND window {test} NULL" for test in ("IS NOT", "IS")]
        )
        numbers += self.changed_files(settled)
        if self.setup.remote:
            from inspector.triage.download_size import bytes_to_download

            self.download_bytes = bytes_to_download(self.selection, numbers, self._job)
            self.before_download(self.download_bytes)
        self._begin_pass()
        self._bulk.add(numbers)
        self._total = len(numbers)
        every, sized, size = self.selection.fetch(
            "SELECT count(*), count(size), total(size) FROM entries"
        )[0]
        self._expect_bytes(int(size) if sized == every == len(numbers) else None)

    def changed_files(self, condition: str, values: Sequence[object] = ()) -> array[int]:
        """The entries whose files are no longer as they were when they were checked."""
        at_origin = self.setup.origin_folder is not None
        return changed_files(self.selection, condition, values, at_origin=at_origin)

    def sweep_cells(self) -> None:
        """Hash all bytes that lie in a database again, behind everything else."""
        self._bulk.add(self.selection.numbers_where(f"flags & {Flag.CELL}"))

    @property
    def has_bulk_work(self) -> bool:
        return bool(len(self._bulk))

    def recheck(self, numbers: Iterable[int], *, online: bool = False) -> None:
        """Check these ahead of everything else; with `online`, against their recorded sources."""
        wanted = set(numbers)
        if not wanted:
            return
        if online:
            self._online |= wanted
        self._held_faults.forget(wanted)
        for backlog in (self._bulk, self._urgent, self._confirming):
            backlog.withdraw(wanted)
        self._count_writers()
        self._queue(sorted(wanted))
        self.wakeup.set()

    def advance(self) -> bool:
        """Do what can be done without waiting. False once nothing is left to do."""
        self.wakeup.clear()
        for backlog, job in self._backlogs():
            self._record(self._held_faults.sift(backlog.collect()))
            backlog.hand_out(job)
        self._look_again()
        idle = not len(self._bulk) and not self.has_urgent_work
        if idle and self._phase is Phase.CHECKING and self._awaits_origin():
            return True
        news = self._new_faults or not len(self._bulk)
        due = news and time.monotonic() >= self._next_conclusion
        if self._unconcluded_since is not None and (
            due or (idle and self._phase is Phase.CHECKING)
        ):
            self.conclude()
        for backlog, job in self._backlogs():
            backlog.hand_out(job)
        if len(self._bulk) or self.has_urgent_work:
            return True
        if self._phase is Phase.CHECKING:
            self._bulk.dismiss()
            self._phase, self._ended = Phase.DONE, time.monotonic()
        return self._unconcluded_since is not None

    def finish(
        self, report: Callable[[Progress], None] | None = None, *, urgent_only: bool = False
    ) -> None:
        # An owner that keeps adding faults must not keep us for ever.
        self._reloads_left = _LAST_RELOADS
        try:
            while self.advance() and (self.has_urgent_work or not urgent_only):
                if report:
                    report(self.progress)
                if not (len(self._bulk) or self.has_urgent_work or self._retry_at):
                    self.conclude()
                else:
                    self.wakeup.wait(0.05)
        finally:
            self._reloads_left = math.inf
        if urgent_only:
            self.conclude()

    def conclude(self) -> None:
        """Name swaps, find the windows, and remember what was found."""
        started = time.monotonic()
        since, self._unconcluded_since = self._unconcluded_since, None
        faults, self._new_faults = self._new_faults, []
        witnessed, self._witnessed = self._witnessed, False
        conclusions.name_swaps(self.catalog, self.selection, faults)
        found = conclusions.interruptions(self.selection)
        self.windows.note(chain(found, self.loader.store.interruptions()), self.setup.margin)
        self._adopt_windows()
        if since is not None:
            conclusions.remember(self.past_results, self.selection, since, witnessed=witnessed)
        conclusions.recall(self.past_results, self.catalog, self.selection)
        self.listener.concluded()
        pause = (time.monotonic() - started) * 10
        self._next_conclusion = time.monotonic() + max(
            pause, _CONCLUDE_EVERY * bool(len(self._bulk))
        )

    def abandon(self) -> None:
        """The catalog is lost, and with it all that was known or under way."""
        self.close()
        self.catalog.forget_deferred()
        self._held_faults, self._phase = HeldFaults(), Phase.READING

    def close(self) -> None:
        for backlog, _ in self._backlogs():
            backlog.dismiss()

    def _begin_pass(self) -> None:
        self._bulk.dismiss()
        self._count_writers()
        self._bulk.bytes, self._total, self._retry_at = 0, 0, None
        self._phase, self._started, self._ended = Phase.CHECKING, time.monotonic(), 0.0
        self._note_unconcluded()

    def _expect_bytes(self, size: int | None) -> None:
        copies = 1 + (self._job.has_origin and self.loader.store.info.family == "content")
        self._total_bytes = size and size * copies

    def _update_job(self) -> None:
        algorithm_changed = self.loader.detector.run(self._job)
        index = self.loader.store.info.index
        self._job = replace(
            self._job,
            algorithms=dict(self.loader.detector.answers),
            windows=tuple((window.start, window.end) for window in self.windows.all()),
            listed_at=self.setup.listed_at(index) if index else None,
        )
        if algorithm_changed:
            self.catalog.flush()
            numbers = self.selection.numbers_where("1")
            self._bulk.withdraw(set(numbers))
            self._held_faults.forget(numbers)
            self._bulk.add(numbers)

    def _awaits_origin(self) -> bool:
        """An origin that was down for only a part of the pass gets one more chance."""
        if self._retry_at is None and self.setup.remote:
            query = (
                f"SELECT max(flags & {Flag.UNREACHED}), max(flags & {Flag.REACHED}) FROM entries"
            )
            partly = all(self.selection.fetch(query)[0])
            self._retry_at = time.monotonic() + _OUTAGE_SECONDS if partly else 0
        if not self._retry_at:
            return False
        if time.monotonic() >= self._retry_at:
            self._retry_at = 0
            self._bulk.add(self.selection.numbers_where(f"flags & {Flag.UNREACHED}"))
        return True

    def _backlogs(self) -> list[tuple[WorkQueue, Job]]:
        return [
            (self._urgent, self._job),
            (self._confirming, replace(self._job, online=True)),
            (self._bulk, self._job),
        ]

    def _hire_urgent(self, _: int) -> Workers:
        return threads(8 if self._job.has_origin else 2)

    def _queue(self, numbers: Sequence[int]) -> None:
        self._confirming.add(number for number in numbers if number in self._online)
        self._urgent.add((number for number in numbers if number not in self._online), first=True)

    def _adopt_windows(self) -> None:
        windows = self.windows.all()
        self.catalog.set_windows(windows)
        self._update_job()
        if windows:
            # Inside a window it is worth decompressing what nothing else confirms.
            doubt = f"window NOT NULL AND base = {OK} AND NOT confirmed AND flags & {Flag.SHALLOW}"
            shallow = set(self.selection.numbers_where(doubt)) - self._deepened
            self._deepened |= shallow
            self._bulk.add(sorted(shallow), first=True)

    def _count_writers(self) -> None:
        info = self.loader.store.info
        places = [*info.folders, *filter(None, [info.index, self.setup.origin_folder])]
        if info.index:
            places += [os.path.realpath(info.index) + end for end in ("-wal", "-shm")]
        self.census = census = writers_under(places)
        # One that may only be reading puts no sound entry in flight, but no fault stands under it.
        busy = {h.path: str(h) for h in census.holders if h.certain and not h.deleted}
        self._job = replace(self._job, busy=busy)

    def _record(self, results: Sequence[Result]) -> None:
        if not results:
            return
        self._note_unconcluded(min(result[10] for result in results))
        self.catalog.record(results)
        self._new_faults += [result[0] for result in results if GONE < result[1] <= LAST_FAULT]
        self._witnessed = self._witnessed or any(result[4] & Flag.WITNESSED for result in results)
        self.listener.recorded(results)

    def _note_unconcluded(self, moment: float | None = None) -> None:
        self._unconcluded_since = min(moment or time.time(), self._unconcluded_since or time.time())

    def _look_again(self) -> None:
        started = time.monotonic()
        if (started < self._next_look and len(self._bulk)) or not (due := self._held_faults.due()):
            return
        changes = Changes()
        self._reloads_left -= not len(self._bulk)
        with suppress(StoreError):  # the faults stand, and the watcher or next check says why
            changes = self._load_records_of(due) if self._reloads_left >= 0 else changes
        self._count_writers()
        changed = {*changes.rewritten, *(number for number, _ in changes.removed)}
        held = {holder.path: str(holder) for holder in self.census.holders if not holder.deleted}
        review = self._held_faults.review(due, changed, held)
        entries = dict(self.catalog.items(result.number for result in review.restless))
        restless = [r for r in review.restless if r.number in entries and r.number not in changed]
        stand = conclusions.keep_stale(self.past_results, self.catalog, review.stand)
        self._record(stand + [as_in_flight(r, entries[r.number]) for r in restless])
        self._queue(review.again)
        looked_at = {result.number for result in due}
        self.recheck(n for n in changes.added + changes.rewritten if n not in looked_at)
        self._next_look = time.monotonic() + max(0.2, (time.monotonic() - started) * 5)

    def _load_records_of(self, due: Sequence[Result]) -> Changes:
        if self.loader.store.info.index:
            return self.load() if self.loader.index_changed else Changes()
        self.catalog.flush()
        query = f"SELECT DISTINCT part FROM entries WHERE n {AMONG}"
        found = self.selection.fetch(query, [as_json(result.number for result in due)])
        parts = [from_column(part) for (part,) in found]
        return self.load(parts if len(parts) <= _MOST_PARTS else None)
