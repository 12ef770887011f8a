"""The timeline and the windows: pick a span of time, then list it, save it or repair it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList

from inspector.model.query import Query
from inspector.model.text import count
from inspector.model.typed_times import iso_utc
from inspector.model.verdict import FAULTS
from inspector.model.window import Window
from inspector.tui.access import console_of, jobs_of, why_no_repair
from inspector.tui.jobs import Follower
from inspector.tui.overview import whole_span
from inspector.tui.repair.scopes import of_range, of_window, range_form, span_text
from inspector.tui.screens.confirm import Confirm
from inspector.tui.screens.page import Page
from inspector.tui.text import FAULT, HEADING, KEY, MUTED, cell, key_name, say
from inspector.tui.widgets.key_bar import Hint
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Prose
from inspector.tui.widgets.range_picker import Range, RangePicker
from inspector.workbench.reports.provenance import window_span
from inspector.workbench.views import Timeline

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen

_LEGEND = Content.assemble(
    ("▂▅ ", "$primary"),
    ("writes  ", MUTED),
    ("X ! ", FAULT),
    ("faults  ", MUTED),
    ("░ ", "$window-mark"),
    ("a window: the time around an interruption", MUTED),
)


@dataclass(frozen=True)
class _Picture:
    whole: Range | None
    timeline: Timeline | None
    windows: list[Window]
    """The saved ones; then, with the id 0, the last boot."""
    picked: Range | None
    entries: int
    faults: int


class TimelineScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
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

    def __init__(self, main: MainScreen) -> None:
        super().__init__(main, "Writes over time")
        self._zone = self.bench.settings.zone
        self.picker, self._menu = RangePicker(self._zone), Menu()
        self._facts, self._guide = Prose(id="picked"), Prose(id="guide")
        self._windows: list[Window] = []
        self._whole: Range | None = None
        self._boot: Window | None = None
        self._follower = Follower(
            jobs_of(self),
            lambda: (self.bench.revision, self.bench.windows(), self.picker.slices),
            self._survey,
            self._show,
            lambda error: console_of(self).tell(error, bad=True),
        )

    def body(self) -> ComposeResult:
        yield from (Prose([_LEGEND]), self.picker, self._facts, self._guide)
        yield Prose([say("Windows", HEADING)])
        yield self._menu

    def on_mount(self) -> None:
        self.run_worker(self._follower.follow())

    def _survey(self) -> _Picture:
        bench, picked = self.bench, self.picker.picked
        whole = whole_span(bench)
        span = self.picker.span or whole
        if self._boot is None:
            boot = bench.last_boot()
            self._boot = Window(0, boot.start, boot.end, (boot.reason,))
        windows = bench.windows()
        windows += [self._boot] * all(_range(w) != _range(self._boot) for w in windows)
        query = Query(since=picked[0], until=picked[1]) if picked else Query(numbers=frozenset())
        return _Picture(
            whole,
            bench.timeline(*span, self.picker.slices) if span and whole else None,
            windows,
            picked,
            bench.count(query),
            bench.count(replace(query, verdicts=FAULTS)),
        )

    def _show(self, picture: _Picture) -> None:
        picker, saved = self.picker, [window for window in picture.windows if window.id]
        self._whole = picture.whole
        picker.show(picture.timeline, saved)
        if picture.windows != self._windows:
            chosen, self._windows = self._window, picture.windows
            for window in saved:
                if chosen and window.id == chosen.id:  # it may have grown
                    picker.pick(*_range(window))
            with self.prevent(OptionList.OptionHighlighted):
                self._menu.show(map(self._line, self._windows))
                self._menu.highlighted = self._place()
        if picker.span is None and picture.whole:
            picker.span = first, last = picture.whole
            picker.pick(*(_range(saved[0]) if saved else (last - (last - first) / 10, last)))
        if picture.picked:
            self._facts.show([self._account(picture, picture.picked)])
        self._show_keys()

    def _line(self, window: Window) -> Content:
        name = cell(f"W{window.id}" if window.id else "boot", 6, "bold $window-mark")
        span = span_text(window.start, window.end, self._zone)
        reason = window.reason if window.id else "the last boot; s saves it as a window"
        return Content.assemble(name, say(f"{span}  "), say(reason, MUTED))

    def _account(self, picture: _Picture, picked: Range) -> Content:
        return Content.assemble(
            say(f"{window_span(Window(0, *picked, ()), self._zone)}: "),
            say(count(picture.entries, "entry"), "bold"),
            ", ",
            say(count(picture.faults, "fault"), f"bold {FAULT}" if picture.faults else ""),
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
        if not why_no_repair(self.bench):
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
            since, until = iso_utc(picked[0]), iso_utc(math.ceil(picked[1]))
            window = self._window
            self.main.filter_by(f"window:{window.id}" if window else f"since:{since} until:{until}")
            self.action_leave()

    def action_repair(self) -> None:
        if picked := self.picker.picked:
            window, zone = self._window, self._zone
            scope = of_window(window, zone) if window else of_range(*picked, zone)
            if not why_no_repair(self.bench):
                self.action_leave()
            self.main.attempt(self.main.wizard.repair(scope=scope))

    def action_save(self) -> None:
        if (picked := self.picker.picked) and not self._window:
            self.main.attempt(self._save(picked))

    async def _save(self, picked: Range) -> None:
        boot = self._boot
        reason = boot.reason if boot and picked == _range(boot) else "added by hand"
        window = await jobs_of(self).run(lambda: self.bench.add_window(*picked, reason))
        console_of(self.main).tell(f"Saved as window W{window.id}.")

    def action_remove(self) -> None:
        if (window := self._window) and not self.bench.settings.read_only:
            self.main.attempt(self._remove(window))

    async def _remove(self, window: Window) -> None:
        text = say(
            "Entries written then will no longer be suspect, and the same evidence will not "
            "bring the window back. The store itself is not changed."
        )
        if await self.app.push_screen_wait(Confirm(f"Remove W{window.id}?", [text], "remove it")):
            await jobs_of(self).run(lambda: self.bench.remove_window(window.id))


def _range(window: Window) -> Range:
    return window.start, window.end
