"""The page on which a span of time is picked, to list it, save it as a window or repair it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from inspector.model.query import Query
from inspector.model.text import count
from inspector.model.typed_times import iso_utc
from inspector.model.verdict import FAULTS
from inspector.model.window import Window
from inspector.tui.context import Context
from inspector.tui.dialogs import Confirm
from inspector.tui.jobs import Follower
from inspector.tui.overview import whole_span
from inspector.tui.pages.page import Page
from inspector.tui.repair.scopes import of_range, of_window, range_form, span_text
from inspector.tui.repair.wizard import Wizard
from inspector.tui.text import FAULT, HEADING, KEY, MUTED, cell, key_name, say
from inspector.tui.widgets.key_bar import Hint
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Prose
from inspector.tui.widgets.range_picker import Range, RangePicker
from inspector.workbench.reports.provenance import window_span
from inspector.workbench.views import Timeline

_LEGEND = Content.assemble(
    ("▂▅ ", "$primary"),
    ("writes  ", MUTED),
    ("X ! ", FAULT),
    ("faults  ", MUTED),
    ("░ ", "$window-mark"),
    ("a window: the time around an interruption", MUTED),
)


@dataclass(frozen=True)
class _Snapshot:
    whole: Range | None
    timeline: Timeline | None
    windows: list[Window]
    """The saved windows, followed by the last boot as a window with the id 0."""
    facts: list[Content]


class TimelineScreen(Page):
    BINDINGS = [
        Binding("left,h", "move(-1)", priority=True),
        Binding("right,l", "move(1)", priority=True),
        Binding("shift+left,H", "move(-8)"),
        Binding("shift+right,L", "move(8)"),
        Binding("space,v", "anchor"),
        Binding("plus,equals_sign", "zoom(0.5)"),
        Binding("minus", "zoom(2)"),
        Binding("0", "whole"),
        Binding("e", "type_times"),
        Binding("enter", "list", priority=True),
        Binding("s", "save"),
        Binding("x", "remove"),
        Binding("r", "repair"),
        Binding("t,w", "leave"),
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context, "Writes over time")
        self._zone = context.zone
        self.picker, self._menu = RangePicker(self._zone), Menu()
        self._facts, self._guide = Prose(id="picked"), Prose(id="guide")
        self._windows: list[Window] = []
        self._whole: Range | None = None
        self._follower = Follower(
            context.jobs,
            lambda: (self.bench.revision, self.bench.windows(), self.picker.slices),
            self._take_snapshot,
            self._show,
            context.tell_error,
        )
        title = Prose([say("Windows", HEADING)])
        self.body = [Prose([_LEGEND]), self.picker, self._facts, self._guide, title, self._menu]

    def on_mount(self) -> None:
        self.run_worker(self._follower.follow())

    @cached_property
    def _boot(self) -> Window:
        boot = self.bench.last_boot()
        return Window(0, boot.start, boot.end, (boot.reason,))

    def _take_snapshot(self) -> _Snapshot:
        picker, whole, windows = self.picker, whole_span(self.bench), self.bench.windows()
        if _range(self._boot) not in map(_range, windows):
            windows.append(self._boot)
        timeline = self.bench.timeline(*(picker.span or whole), picker.slices) if whole else None
        facts = [self._describe(*picked)] if (picked := picker.picked) else []
        return _Snapshot(whole, timeline, windows, facts)

    def _show(self, snapshot: _Snapshot) -> None:
        picker, saved = self.picker, [window for window in snapshot.windows if window.id]
        self._whole = snapshot.whole
        picker.timeline, picker.windows = snapshot.timeline, saved
        if snapshot.windows != self._windows:
            chosen, self._windows = self._window, snapshot.windows
            for window in saved:
                if chosen and window.id == chosen.id:  # It may have grown.
                    picker.pick(*_range(window))
            with self.prevent(OptionList.OptionHighlighted):
                self._menu.show(map(self._line, self._windows), self._place())
        if picker.span is None and snapshot.whole:
            picker.span = first, last = snapshot.whole
            picker.pick(*(_range(saved[0]) if saved else (last - (last - first) / 10, last)))
        self._facts.show(snapshot.facts)
        self._show_keys()

    def _line(self, window: Window) -> Content:
        name = cell(f"W{window.id}" if window.id else "boot", 6, "bold $window-mark")
        span = span_text(window.start, window.end, self._zone)
        reason = window.reason if window.id else "the last boot; s saves it as a window"
        return Content.assemble(name, say(f"{span}  "), say(reason, MUTED))

    def _describe(self, start: float, end: float) -> Content:
        entries = self.bench.count(Query(since=start, until=end))
        faults = self.bench.count(Query(since=start, until=end, verdicts=FAULTS))
        return Content.assemble(
            say(f"{window_span(Window(0, start, end, ()), self._zone)}: "),
            say(count(entries, "entry"), "bold"),
            ", ",
            say(count(faults, "fault"), f"bold {FAULT}" if faults else ""),
        )

    def _place(self) -> int | None:
        ranges = list(map(_range, self._windows))
        return ranges.index(self.picker.picked) if self.picker.picked in ranges else None

    @property
    def _window(self) -> Window | None:
        """The saved window that is picked, if one is."""
        place = self._place()
        return self._windows[place] if place is not None and self._windows[place].id else None

    def _show_keys(self) -> None:
        drawing = "end the range" if self.picker.anchor_at else "start a range"
        guide = (key_name("←→"), "move"), ("space", drawing), ("+ - 0", "zoom"), ("e", "type times")
        parts = (Content.assemble((key, KEY), (f" {does}  ", MUTED)) for key, does in guide)
        self._guide.show([Content.assemble(*parts, ("or drag", MUTED))])
        self.keys.show(*self._hints())

    def _hints(self) -> Iterator[Hint]:
        yield "enter", "list these"
        if self.context.can_repair:
            yield "r", "repair these"
        if not self._window:
            yield "s", "save as window"
        elif not self.bench.settings.read_only:
            yield "x", "remove window"
        yield from (("↑↓", "windows"), ("esc", "back"))

    def on_range_picker_changed(self) -> None:
        with self.prevent(OptionList.OptionHighlighted):
            self._menu.highlighted = self._place()
        self._show_keys()
        self._follower.hurry()

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self.picker.span = self._whole
        self.picker.pick(*_range(self._windows[event.option_index]))

    def action_move(self, columns: int) -> None:
        self.picker.move(columns)

    def action_anchor(self) -> None:
        self.picker.toggle_anchor()

    def action_zoom(self, factor: float) -> None:
        self.picker.zoom(factor)

    def action_whole(self) -> None:
        self.picker.span = self._whole
        self._follower.hurry()

    def action_type_times(self) -> None:
        form = range_form(self._zone, self.picker.picked)
        self.app.push_screen(form, lambda typed: self.picker.pick(*typed) if typed else None)

    def action_list(self) -> None:
        if picked := self.picker.picked:
            (start, end), window = picked, self._window
            span = f"since:{iso_utc(start)} until:{iso_utc(math.ceil(end))}"
            self.context.filter_by(f"window:{window.id}" if window else span)
            self.action_leave()

    def action_repair(self) -> None:
        if picked := self.picker.picked:
            window, zone = self._window, self._zone
            scope = of_window(window, zone) if window else of_range(*picked, zone)
            if self.context.can_repair:
                self.action_leave()
            self.context.attempt(Wizard(self.context).repair(scope=scope))

    def action_save(self) -> None:
        if (picked := self.picker.picked) and not self._window:
            self.context.attempt(self._save(picked))

    async def _save(self, picked: Range) -> None:
        reason = self._boot.reason if picked == _range(self._boot) else "added by hand"
        window = await self.context.jobs.run(lambda: self.bench.add_window(*picked, reason))
        self.context.tell(f"Saved as window W{window.id}.")

    def action_remove(self) -> None:
        if (window := self._window) and not self.bench.settings.read_only:
            self.context.attempt(self._remove(window))

    async def _remove(self, window: Window) -> None:
        text = say(
            "Entries written then will no longer be suspect, and the same evidence will not "
            "bring the window back. The store itself is not changed."
        )
        if await self.context.ask(Confirm(f"Remove W{window.id}?", [text], "remove it")):
            await self.context.jobs.run(lambda: self.bench.remove_window(window.id))


def _range(window: Window) -> Range:
    return window.start, window.end
