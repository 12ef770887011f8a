"""The small timeline of the main screen."""

from __future__ import annotations

from datetime import tzinfo

from textual.content import Content
from textual.widget import Widget

from inspector.model.typed_times import zone_label
from inspector.model.window import Window
from inspector.tui.text import MUTED, clock, say
from inspector.tui.widgets import chart
from inspector.workbench.views import Timeline

_SHORT, _LONG = 7, 12


class TimelineStrip(Widget):
    ALLOW_SELECT = False

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__()
        self._zone, self._margin = zone, _SHORT
        self._timeline: Timeline | None = None
        self._windows: tuple[Window, ...] = ()

    def slices(self, width: int) -> int:
        """How many columns the chart has on a screen of this width."""
        return width - 2 - 2 * self._margin

    def show(self, timeline: Timeline | None, windows: tuple[Window, ...]) -> None:
        if timeline:
            ends = (clock(moment, self._zone) for moment in (timeline.start, timeline.end))
            self._margin = _SHORT if max(map(len, ends)) < _SHORT else _LONG
            if len(timeline.writes) != self.slices(self.app.size.width):
                return  # A timeline of the right width is on its way.
        self.display = timeline is not None
        if (timeline, windows) != (self._timeline, self._windows):
            self._timeline, self._windows = timeline, windows
            self.refresh()

    def render(self) -> Content:
        if not (timeline := self._timeline):
            return Content("")
        zone, margin = self._zone, self._margin
        lines = chart.bars(timeline, self._windows, max(self.size.height - 1, 1))
        name = zone_label(zone, timeline.end)
        name = name if len(name) < margin else name.removeprefix("UTC")
        labels = [("", "")] * (len(lines) - 1) + [("writes", name)]
        labels.append((clock(timeline.start, zone), clock(timeline.end, zone)))
        lines.append(chart.axis(timeline, self._windows))
        return Content("\n").join(
            Content.assemble(say(left.ljust(margin), MUTED), line, say(right.rjust(margin), MUTED))
            for (left, right), line in zip(labels, lines, strict=True)
        )

    async def on_click(self) -> None:
        await self.screen.run_action("timeline")
