"""The answer, the timeline, the entries and their proof, laid out and kept live."""

from __future__ import annotations

import time
from array import array
from collections.abc import Iterator
from dataclasses import replace

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from inspector.model.errors import UsageError
from inspector.model.query import parse_filter
from inspector.model.text import count
from inspector.model.typed_times import age
from inspector.tui.access import jobs_of, why_no_repair
from inspector.tui.jobs import Follower
from inspector.tui.marks import Marks
from inspector.tui.overview import Overview, take_overview
from inspector.tui.text import DOUBT, FAULT, KEY, MUTED, say
from inspector.tui.view import View
from inspector.tui.widgets.activity import Activity, ActivityPane
from inspector.tui.widgets.answer import Answer
from inspector.tui.widgets.detail import Detail
from inspector.tui.widgets.filter_bar import FilterBar
from inspector.tui.widgets.header import Header, Status
from inspector.tui.widgets.key_bar import Hint, KeyBar
from inspector.tui.widgets.notices import Notices
from inspector.tui.widgets.table import EntryTable
from inspector.tui.widgets.tally import Tally
from inspector.tui.widgets.timeline_strip import TimelineStrip
from inspector.workbench.bench import Workbench
from inspector.workbench.live import Mode
from inspector.workbench.views import Phase

_FIRST_ROWS_SOON = 0.03
_TICK, _WRITERS_EVERY = 0.15, 10


class Board(Screen[None]):
    """Shows the store and keeps it current. `MainScreen` adds what the keys do."""

    AUTO_FOCUS = "EntryTable"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (20, "-short"), (32, "-tall")]  # noqa: RUF012

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self.bench, self.status, self.marks = bench, Status(bench), Marks()
        self.view = View()
        self.overview: Overview | None = None
        self.activity = Activity(bench.settings.zone)
        self.table, self.filter_bar = EntryTable(bench, self.marks), FilterBar()
        self.checking_since = time.time()
        self._answer, self._tally, self.notices = Answer(), Tally(), Notices()
        self._strip, self._detail = TimelineStrip(bench.settings.zone), Detail()
        self._pane, self._keys = ActivityPane(self.activity), KeyBar(pinned=2)
        self._revision = -1
        self._filter_error = self._failure = ""
        jobs = jobs_of(self)
        self._listing = Follower(jobs, self._stage, self._select, self._show_listing, self._fail)
        self._surveying = Follower(
            jobs,
            lambda: (self._stage(), self._slices(), bench.windows(), self.status.writers_alarm),
            lambda: take_overview(bench, self._slices()),
            self._show_overview,
            self._fail,
        )
        self._watching_writers = Follower(
            jobs,
            lambda: bench.is_checked and time.monotonic() // _WRITERS_EVERY,
            self._alarm_about_writers,
            lambda alarm: setattr(self.status, "writers_alarm", alarm),
            self._fail,
        )

    def compose(self) -> ComposeResult:
        yield Header(self.status)
        yield from (self._answer, self.notices, self._tally, self._strip, self.table)
        yield self.filter_bar
        yield Horizontal(self._detail, self._pane, id="panes")
        yield self._keys

    def on_mount(self) -> None:
        self.run_worker(self._listing.follow())
        self.run_worker(self._surveying.follow())
        self.run_worker(self._watching_writers.follow())
        self.set_interval(_TICK, self._tick)
        self.show_standing()
        self.call_after_refresh(self._go_live)

    def _go_live(self) -> None:
        self.status.live = self.bench.go_live()

    def change_view(self, view: View) -> None:
        if view != self.view:
            self.view = view
            self._listing.hurry()
        self.show_standing()

    def filter_by(self, text: str) -> None:
        self.filter_bar.field.value = text
        self.filter_bar.field.cursor_position = len(text)

    def pause(self, paused: bool) -> None:
        self.status.paused = self._listing.paused = self._surveying.paused = paused
        self.show_standing()

    def check_again(self) -> None:
        if self.status.live:
            self.checking_since = time.time()
            self.status.live.check_again()

    def start_afresh(self) -> None:
        """After a repair or an undo: show what is worst now."""
        self.marks.clear()
        self.table.rests_on_top = True
        self.pause(False)
        self._listing.hurry()
        self._surveying.hurry()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter_error = ""
        try:
            typed = parse_filter(event.value, now=time.time(), zone=self.bench.settings.zone)
        except UsageError as error:
            self._filter_error = str(error)
            self.show_standing()
        else:
            self.change_view(replace(self.view, text=event.value.strip(), typed=typed))

    def keep_filter(self) -> None:
        if not self._filter_error:
            self.set_focus(self.table)

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self.show_standing()

    def on_entry_table_header_clicked(self, event: EntryTable.HeaderClicked) -> None:
        self.change_view(self.view.sorted_by(event.order))

    def on_entry_table_moved(self) -> None:
        row = self.table.current
        self._detail.show(
            row,
            relapsed=bool(row and self.overview and row.number in self.overview.relapsed),
            earlier=bool(row and row.checked_at and row.checked_at < self._earlier_than()),
        )

    def _stage(self) -> object:
        return self.bench.revision, self.bench.is_checked

    def _slices(self) -> int:
        return self._strip.slices(self.app.size.width)

    def _select(self) -> tuple[View, array[int], bool]:
        view, checked, stopping = self.view, self.bench.is_checked, jobs_of(self).stopping
        numbers = self.bench.select(
            view.query,
            view.order,
            reverse=view.reverse,
            cancelled=lambda: self.view is not view or stopping.is_set(),
        )
        return view, numbers, checked

    def _alarm_about_writers(self) -> str:
        writers = self.bench.writers(fresh=True) if self.bench.is_checked else None
        return " ".join(writers.lines()) if writers and writers.alarming else ""

    def _show_listing(self, listing: tuple[View, array[int], bool]) -> None:
        view, numbers, checked = listing
        self.table.show(view, numbers)
        if not numbers and view == View() and not (checked or self.status.paused):
            self.set_timer(_FIRST_ROWS_SOON, self._listing.hurry)
        if checked and numbers:
            self.table.rests_on_top = False
        self.show_standing()

    def _show_overview(self, overview: Overview) -> None:
        first, self.overview, self._failure = self.overview is None, overview, ""
        self.activity.relapsed = overview.relapsed
        self._strip.show(overview.timeline, overview.windows)
        self._pane.refresh()
        self.on_entry_table_moved()
        self._tick()
        if first:
            self.opened(overview)

    def opened(self, overview: Overview) -> None:
        """The first overview is on screen."""

    def _fail(self, error: Exception) -> None:
        self._failure = str(error)

    def _earlier_than(self) -> float:
        """While results of an earlier check are on screen: when this check began. Else 0."""
        overview = self.overview
        if not overview:
            return self.checking_since
        oldest = overview.summary.oldest_check or self.checking_since
        return self.checking_since if oldest < self.checking_since and not overview.finished else 0

    def _tick(self) -> None:
        live, overview = self.status.live, self.overview
        if not self.status.paused:
            if live and (changes := live.feed.drain()):
                self.marks.follow(changes)
                self.activity.add(changes)
                self._pane.refresh()
                self.table.refresh()
            if self._revision != self.bench.revision:
                self._revision = self.bench.revision
                self.table.reread()
        if overview:
            oldest = self._earlier_than() and overview.summary.oldest_check
            self._answer.show(
                overview,
                can_repair=not why_no_repair(self.bench),
                age=age(time.time() - oldest) if oldest else "",
            )
        self._tally.show(overview.summary.counts if overview else {}, self.bench.progress)
        self.show_standing()

    def show_standing(self) -> None:
        """Draw all that follows from the view, the marks and the watcher."""
        view, shown, marked = self.view, len(self.table.numbers), len(self.marks)
        reading = self.bench.progress.phase is Phase.READING
        self.table.annotate(
            relapsed=self.overview.relapsed if self.overview else frozenset(),
            since=self._earlier_than(),
            when_empty="No entry fits. Press esc to see them all."
            if self.table.view.is_filtered
            else "Reading the store."
            if reading
            else "No entries.",
        )
        facts = [say("faults only", DOUBT)] * view.faults_only
        if view.is_filtered:
            facts.append(say(f"{shown:,} shown" if self.table.view == view else "looking", MUTED))
        facts += [say(f"* {marked:,} marked", KEY)] * bool(marked)
        self.filter_bar.show(
            Content("  ").join(facts), editing=self.focused is self.filter_bar.field
        )
        self.notices.show(list(self._noteworthy()))
        self._keys.show(*self._hints())

    def _noteworthy(self) -> Iterator[tuple[str, str]]:
        live, overview = self.status.live, self.overview
        if self._filter_error:
            yield self._filter_error, DOUBT
        if live and live.mode is Mode.NOT_WATCHING:
            yield f"What is shown may be out of date. {live.reason}", FAULT
        if self._failure:
            yield self._failure, FAULT
        if overview and (run := overview.interrupted):
            yield f"Repair {run.id} was interrupted. Press H to resume or undo it.", FAULT
        if overview and overview.relapsed:
            entries = count(len(overview.relapsed), "repaired entry")
            yield f"{entries} went bad again: the writer is still broken.", FAULT
        if self.status.writers_alarm:
            yield self.status.writers_alarm, FAULT
        for warning in overview.warnings if overview else ():
            yield warning, DOUBT
        if live and live.mode is Mode.POLLING:
            yield f"Polling, so changes show late: {live.reason}", MUTED

    def _hints(self) -> Iterator[Hint]:
        if self.focused is self.filter_bar.field:
            yield from (("enter", "keep the filter"), ("esc", "clear it"))
            return
        if self.status.paused:
            yield "p", "resume"
        if self.view.is_filtered or len(self.marks):
            yield "esc", "show all" if self.view.is_filtered else "unmark"
        if not why_no_repair(self.bench):
            yield from (("r", "repair"), ("u", "undo"))
        yield from (("enter", "explain"), ("/", "filter"), ("t", "timeline"), ("f", "faults"))
        yield from (("space", "mark"), ("o", "origin"), ("H", "history"), (":", "commands"))
        yield from (("?", "help"), ("q", "quit"))
