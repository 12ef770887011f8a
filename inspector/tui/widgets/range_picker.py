"""The large timeline, on which a range is picked by key or mouse."""

from __future__ import annotations

from datetime import tzinfo

from textual import events
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from inspector.model.typed_times import local_time
from inspector.model.window import Window
from inspector.tui.text import KEY, MUTED, say
from inspector.tui.widgets import chart
from inspector.workbench.views import Timeline

Range = tuple[float, float]
_CLOSEST = 10.0
_DAY = 86400


class RangePicker(Widget):
    ALLOW_SELECT = False
    timeline: reactive[Timeline | None] = reactive(None)
    windows: reactive[list[Window]] = reactive(list)

    class Changed(Message):
        """The picked range or the span on screen has changed."""

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__()
        self.span: Range | None = None
        """The time that is on screen."""
        self.picked: Range | None = None
        self.anchor_at: Range | None = None
        """The column in which the range began, while one is being drawn."""
        self._cursor_at = 0.0
        self._zone = zone

    @property
    def slices(self) -> int:
        return max(self.size.width, 1)

    def pick(self, start: float, end: float) -> None:
        """Take exactly this range, and bring it on screen."""
        self.picked, self.anchor_at, self._cursor_at = (start, end), None, (start + end) / 2
        first, last = self.span or (start, end + _CLOSEST)
        self.span = min(first, start), max(last, end)
        self._changed()

    def move(self, columns: int) -> None:
        if not self.span:
            return
        first, last = self.span
        step = (last - first) / self.slices
        column = int((self._cursor_at - first) / step) + columns
        beyond = column - min(max(column, 0), self.slices - 1)
        self.span = first + beyond * step, last + beyond * step
        self._point_at(column - beyond)

    def toggle_anchor(self) -> None:
        if self.anchor_at:
            self.anchor_at = None
        elif self.span:
            self.move(0)
            self.anchor_at = self.picked
        self._changed()

    def zoom(self, factor: float) -> None:
        if self.span:
            first, last = self.span
            half = min(max((last - first) * factor, _CLOSEST), 36500 * _DAY) / 2
            self.span = self._cursor_at - half, self._cursor_at + half
            self._changed()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.anchor_at = None
        self._point_at(event.x)
        self.anchor_at = self.picked
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            self._point_at(event.x)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self.app.mouse_captured is self:
            self.release_mouse()
            self._point_at(event.x)
            self.anchor_at = None

    def on_mouse_scroll_up(self) -> None:
        self.zoom(0.8)

    def on_mouse_scroll_down(self) -> None:
        self.zoom(1.25)

    def _point_at(self, column: int) -> None:
        if self.span:
            left, right = self.span
            step = (right - left) / self.slices
            start = left + min(max(column, 0), self.slices - 1) * step
            first, last = self.anchor_at or (start, start + step)
            self.picked = min(first, start), max(last, start + step)
            self._cursor_at = start + step / 2
            self._changed()

    def _changed(self) -> None:
        self.refresh()
        self.post_message(self.Changed())

    def render(self) -> Content:
        if not (timeline := self.timeline):
            return say("No entry has a write time, so there is nothing to draw.", MUTED)
        lines = chart.bars(timeline, self.windows, max(self.size.height - 3, 1))
        columns = chart.columns_of(timeline, *self.picked) if self.picked else range(0)
        lines = [line.stylize("on $cursor", columns.start, columns.stop) for line in lines]
        bracket = "▲" if len(columns) == 1 else f"└{'─' * (len(columns) - 2)}┘"
        pointer = Content.assemble(" " * columns.start, (bracket, KEY)) if columns else Content("")
        axis = chart.axis(timeline, self.windows)
        return Content("\n").join([*lines, axis, pointer, self._times(timeline)])

    def _times(self, timeline: Timeline) -> Content:
        length, slices = timeline.end - timeline.start, len(timeline.writes)
        pattern = _time_pattern(length)
        line = ""
        for column in range(0, slices, 14):
            label = "▏" + local_time(timeline.start + length * column / slices, self._zone, pattern)
            if column + len(label) <= slices:
                line = line.ljust(column) + label
        return Content.styled(line, MUTED)


def _time_pattern(length: float) -> str:
    if length < _DAY:
        return "%H:%M:%S" if length < 900 else "%H:%M"
    return "%Y-%m-%d" if length > 30 * _DAY else "%m-%d %H:%M"
