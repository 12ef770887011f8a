"""One open store: check it, select from it, explain it."""

from __future__ import annotations

import os
import sqlite3
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

from inspector.model.entry import Family, Trait
from inspector.model.errors import StoredDataError, StoreError
from inspector.model.query import Order, Query
from inspector.model.verdict import FAULTS, Verdict
from inspector.model.window import Span, Window
from inspector.stores.base import Store, StoreInfo
from inspector.triage.catalog.columns import RANK, Flag
from inspector.triage.catalog.rows import Row
from inspector.triage.progress import Phase, Progress
from inspector.workbench.history import History
from inspector.workbench.opening import make_checker, open_the_store
from inspector.workbench.profile import with_profile
from inspector.workbench.reports.headline import Headline, Situation, headline, large_download
from inspector.workbench.reports.summary import Summary, summarise
from inspector.workbench.settings import Settings

if TYPE_CHECKING:
    from inspector.triage.watch.live import Live
    from inspector.workbench.repairs import Repairs
    from inspector.workbench.reports.provenance import Provenance
    from inspector.workbench.timeline import Timeline
    from inspector.workbench.writers import Writers

_SIBLINGS = 20
_Result = TypeVar("_Result")


class Workbench:
    """Any thread may call it. Only `progress`, `revision` and the like are instant; the rest read
    the catalog, and those that write wait for a running check to let them."""

    def __init__(self, settings: Settings, *, reuse: bool = False) -> None:
        """Opens the store without reading its entries. With `reuse`, earlier results are kept.

        Raises `InspectorError`, having changed nothing.
        """
        effective = with_profile(settings)
        store = open_the_store(effective)
        self.settings, self.history = settings, History(settings, store.identity)
        state = self.history.target.state
        self.history.runs()  # a journal of a newer version is refused before anything is written
        self.checker = make_checker(effective, store, state, self.history.listed_at, reuse=reuse)
        self._selection = self.checker.selection
        self._live: Live | None = None
        self._rebuilt = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self.checker.close()
        self.checker.catalog.database.close()

    @property
    def store(self) -> Store:
        return self.checker.loader.store

    @property
    def info(self) -> StoreInfo:
        return self.store.info

    @property
    def progress(self) -> Progress:
        return self.checker.progress

    @property
    def is_checked(self) -> bool:
        """Whether a pass over every entry has come to its end."""
        return self.progress.phase is Phase.DONE

    @property
    def revision(self) -> int:
        """Grows whenever the catalog changes."""
        return self.checker.catalog.revision

    @property
    def has_origin(self) -> bool:
        """Whether entries are compared with an origin: a given one, or their recorded sources."""
        return self.checker.setup.job.has_origin

    @property
    def is_remote(self) -> bool:
        """Whether checking an entry may download it."""
        return self.checker.setup.remote

    @property
    def download_bytes(self) -> int:
        """The most that the latest pass downloads, as far as can be told."""
        return self.checker.download_bytes

    def before_download(self, announce: Callable[[int], None]) -> None:
        """Have `announce` called with `download_bytes` before each pass over a remote origin."""
        self.checker.before_download = announce

    @cached_property
    def repairs(self) -> Repairs:
        from inspector.workbench.repairs import Repairs

        return Repairs(self)

    def notes(self) -> list[str]:
        """What was chosen or assumed in reading the store."""
        download = "" if self.is_checked else large_download(self.checker.download_bytes)
        notes = [*self.info.notes, *self.checker.loader.detector.notes.values(), download]
        return list(filter(None, notes))

    def writers(self, *, fresh: bool = False) -> Writers:
        """Who writes the store, as the last check saw it or, with `fresh`, as it is now."""
        from inspector.workbench.writers import writers_of

        return writers_of(self, fresh=fresh)

    def payload(self, row: Row, limit: int) -> bytes:
        """The first of an entry's cached bytes. They may hold secrets: show them only if asked."""
        from inspector.triage.evidence.cached_copy import obstacle_of, open_cached

        if not row.entry.path:
            raise StoreError("The cache holds only this entry's hash, not its bytes.")
        try:
            with open_cached(row.entry) as held:
                return held.stream.read(limit)
        except OSError as error:
            raise StoreError(obstacle_of(error).reason) from None

    def warnings(self) -> list[str]:
        expected = self.checker.loader.expected
        read = self.progress.phase is not Phase.READING
        return [
            warning
            for warning in (
                *self.history.warnings(),
                *self.info.warnings,
                expected.warning if expected and read else "",
                self.checker.windows.unsaved,
            )
            if warning
        ]

    def load(self) -> None:
        """Read the store's records, and hash nothing."""
        self.guarded(self.checker.load)

    def check(
        self, report: Callable[[Progress], None] | None = None, *, changed_only: bool = False
    ) -> None:
        """Read the store and check its entries, to the end."""
        self.guarded(lambda: self.checker.run(report, changed_only=changed_only))

    def go_live(self) -> Live:
        """Check in the background, and from then on follow every change."""
        from inspector.triage.watch.live import Live

        self._live = Live(self.checker, self._rebuild)
        self._live.start()
        return self._live

    def recheck(self, numbers: Iterable[int], *, online: bool = False, wait: bool = False) -> None:
        """Check these entries now. With `online`, compare them with their recorded sources.

        A live workbench returns at once, unless told to `wait`.
        """
        with self.checker.lock:
            self.checker.recheck(numbers, online=online)
            if wait or not self._live:
                self.checker.finish(urgent_only=True)

    def select(
        self,
        query: Query,
        order: Order = Order.VERDICT,
        *,
        reverse: bool = False,
        cancelled: Callable[[], bool] | None = None,
    ) -> array[int]:
        """The numbers of the rows that fit. Raises `CancelledError` once `cancelled` says so."""
        return self._selection.numbers(query, order, reverse=reverse, cancelled=cancelled)

    def rows(self, numbers: Sequence[int]) -> Iterator[Row]:
        """In the order given, leaving out any that are gone."""
        return self._selection.rows(numbers)

    def numbers_of(self, entry_ids: Iterable[str]) -> array[int]:
        return self._selection.having("id", entry_ids)

    def count(self, query: Query) -> int:
        return self._selection.count(query)

    def summary(self) -> Summary:
        from inspector.workbench.writers import losing_data

        return summarise(self._selection, losing_data=bool(losing_data(self)))

    def headline(self, summary: Summary) -> Headline:
        unverifiable = self._first(f"rank = {RANK[Verdict.UNVERIFIABLE]}", 3)
        reasons = {row.finding.detail for row in unverifiable}
        has_origin = self.checker.setup.job.has_origin
        uncompared = f"rank = {RANK[Verdict.OK]} AND NOT flags & {Flag.REACHED}"
        return headline(
            Situation(
                summary,
                self.windows(),
                self.settings.zone,
                time.time(),
                holds_bytes=self.info.family is Family.CONTENT,
                has_origin=has_origin,
                has_sources=any(row.entry.source for row in self._first("1", 20)),
                finished=self.is_checked,
                why_unverifiable=reasons.pop() if len(reasons) == 1 else "",
                when_expired=self.info.when_expired,
                subject=self.info.subject,
                uncompared=len(self._selection.numbers_where(uncompared)) if has_origin else 0,
                repairable=not self.info.check_only,
            )
        )

    def repair_needs_sources(self) -> bool:
        """Whether faulty only copies could be refetched from the sources that they record."""
        return not self.checker.setup.job.has_origin and any(
            row.entry.source and row.entry.traits & Trait.ONLY_COPY
            for row in self._first(f"rank <= {RANK[Verdict.MISSING]}", 20)
        )

    def has_relapsed(self, row: Row) -> bool:
        """Whether it was repaired, and has a fault again."""
        repaired_at = self.history.repaired_at(row.entry.id) if row.verdict in FAULTS else None
        return repaired_at is not None and (row.checked_at or 0) > repaired_at

    def provenance(self, row: Row) -> Provenance:
        from inspector.workbench.reports import provenance as words

        window = next((window for window in self.windows() if window.id == row.window), None)
        inside = self.select(Query(windows=frozenset({window.id}))) if window else array("q")
        siblings = [number for number in inside[: _SIBLINGS + 1] if number != row.number]
        sightings = self.checker.past_results.sightings(row.entry.id)
        return words.Provenance(
            row,
            tuple(words.hash_lines(row)),
            tuple(words.facts_of(row, window, self.store.describe(row.entry), self.settings.zone)),
            words.raw_record(row),
            window,
            tuple(self.rows(siblings[:_SIBLINGS])),
            max(len(inside) - 1, 0),
            tuple(words.history_of(sightings, self.history.of_entries().get(row.entry.id, ()))),
            self.has_relapsed(row),
        )

    def find(self, what: str) -> list[Row]:
        """The entries that a key, a path, a URL or a hash in an error message means."""
        from inspector.workbench.lookup import look_up

        return list(self.rows(look_up(self._selection, what, os.path.abspath(what))))

    def extent(self) -> tuple[float, float] | None:
        """The first and the last write time; None if no entry has one."""
        from inspector.workbench.timeline import extent

        return extent(self._selection)

    def timeline(self, start: float, end: float, slices: int) -> Timeline:
        from inspector.workbench.timeline import timeline

        return timeline(self._selection, start, end, slices)

    def windows(self) -> list[Window]:
        return self.checker.windows.all()

    def window(self, window_id: int) -> Window:
        """Raises `UsageError` if there is no such window."""
        return self.checker.windows.get(window_id)

    def add_window(self, start: float, end: float, reason: str = "added by hand") -> Window:
        with self.checker.lock:
            window = self.checker.windows.add(start, end, reason)
            self.checker.conclude()
        return window

    def add_evidence(self, spans: Sequence[Span]) -> None:
        """Open windows, with the usual margin, around interruptions known from elsewhere."""
        with self.checker.lock:
            self.checker.windows.note(spans, self.settings.margin)
            if unsaved := self.checker.windows.unsaved:
                raise StoredDataError(unsaved, hint="Make room there, and try again.")
            self.checker.conclude()

    def remove_window(self, window_id: int) -> Window:
        with self.checker.lock:
            window = self.checker.windows.remove(window_id)
            self.checker.conclude()
        return window

    def last_boot(self) -> Span:
        """From the last write before this machine started, at most a day back, to the start."""
        from inspector.system.processes import last_boot

        boot, margin = last_boot(), self.settings.margin
        query = "SELECT max(written) FROM entries WHERE written BETWEEN ? AND ?"
        (last,) = self._selection.fetch(query, [boot - 86400, boot])[0]
        return Span((last or boot) - margin, boot, "the machine started again")

    def _first(self, condition: str, limit: int) -> list[Row]:
        return list(self.rows(self._selection.numbers_where(f"{condition} LIMIT {limit}")))

    def guarded(self, work: Callable[[], _Result]) -> _Result:
        """Do work on the catalog, and do it again on a new one if that fails."""
        while True:
            try:
                with self.checker.lock:
                    return work()
            except sqlite3.DatabaseError as error:
                self._rebuild(error)

    def _rebuild(self, error: sqlite3.DatabaseError) -> None:
        """A damaged catalog is made anew; on a full disk, or if it fails again, in memory."""
        database = self.checker.catalog.database
        if database.in_memory:
            raise error
        no_room = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        self.checker.abandon()
        database.reset(in_memory=no_room or self._rebuilt)
        self._rebuilt = True
        if self._live:
            self._live.check_again()
