"""Draws a timeline as lines of text: the writes as bars, and under them faults and windows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import tzinfo

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from inspector.model.typed_times import zone_label
from inspector.model.verdict import FAULTS, Verdict
from inspector.model.window import Window
from inspector.tui.text import MUTED, clock, role_of, say
from inspector.workbench.views import Timeline

_BLOCKS = " ▁▂▃▄▅▆▇█"
_SHOWN = FAULTS | {Verdict.SUSPECT, Verdict.UNVERIFIABLE}
_SHORT, _LONG = 7, 12


def columns_of(timeline: Timeline, start: float, end: float) -> range:
    """The columns that a span of time touches."""
    slices = len(timeline.writes)
    scale = slices / max(timeline.end - timeline.start, 1e-6)
    first = math.floor((start - timeline.start) * scale + 1e-6)
    last = max(first + 1, math.ceil((end - timeline.start) * scale - 1e-6))
    return range(max(first, 0), min(last, slices))


def bars(timeline: Timeline, windows: Sequence[Window], height: int) -> list[Content]:
    """Returns the lines from the top down. Even a single write shows."""
    most, shaded = max(*timeline.writes, 1), _shaded(timeline, windows)
    levels = [math.ceil(writes / most * height * 8) for writes in timeline.writes]

    def block(x: int, floor: int) -> tuple[str, str]:
        # Only the foot is coloured: a red bar would say that all of its writes are bad.
        worst = timeline.worst[x]
        colour = role_of(worst) if worst in FAULTS and not floor else "primary"
        ground = " on $window" if x in shaded else ""
        return _BLOCKS[max(0, min(levels[x] - floor * 8, 8))], f"${colour}{ground}"

    return [
        Content.assemble(*(block(x, floor) for x in range(len(levels)))).simplify()
        for floor in reversed(range(height))
    ]


def axis(timeline: Timeline, windows: Sequence[Window]) -> Content:
    shaded = _shaded(timeline, windows)
    cells = [_axis_cell(worst, x in shaded) for x, worst in enumerate(timeline.worst)]
    for window in windows:
        if columns := columns_of(timeline, window.start, window.end):
            _name(cells, f" W{window.id} ", columns)
    return Content.assemble(*cells).simplify()


def _axis_cell(worst: Verdict, shaded: bool) -> tuple[str, str]:
    ground = " on $window" if shaded else ""
    if worst in _SHOWN:
        return worst.mark, f"bold ${role_of(worst)}{ground}"
    return ("░", f"$window-mark{ground}") if shaded else ("─", "$line")


def _name(cells: list[tuple[str, str]], label: str, columns: range) -> None:
    """Write a window's label beside it, or else inside it, but never over a fault."""
    places = [(columns.stop, "─"), (columns.start - len(label), "─"), *((x, "░") for x in columns)]
    for start, free in places:
        under = cells[max(start, 0) : max(start + len(label), 0)]
        if [glyph for glyph, _ in under] == [free] * len(label):
            cells[start : start + len(label)] = [(char, "bold $window-mark") for char in label]
            return


def _shaded(timeline: Timeline, windows: Sequence[Window]) -> set[int]:
    return {x for window in windows for x in columns_of(timeline, window.start, window.end)}


class TimelineStrip(Widget):
    """The small timeline of the main screen."""

    ALLOW_SELECT = False
    timeline: reactive[Timeline | None] = reactive(None)
    windows: reactive[Sequence[Window]] = reactive(())

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__()
        self._zone, self._margin = zone, _SHORT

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
        self.timeline, self.windows = timeline, windows

    def render(self) -> Content:
        if not (timeline := self.timeline):
            return Content("")
        zone, margin = self._zone, self._margin
        lines = bars(timeline, self.windows, max(self.size.height - 1, 1))
        name = zone_label(zone, timeline.end)
        name = name if len(name) < margin else name.removeprefix("UTC")
        labels = [("", "")] * (len(lines) - 1) + [("writes", name)]
        labels.append((clock(timeline.start, zone), clock(timeline.end, zone)))
        lines.append(axis(timeline, self.windows))
        return Content("\n").join(
            Content.assemble(say(left.ljust(margin), MUTED), line, say(right.rjust(margin), MUTED))
            for (left, right), line in zip(labels, lines, strict=True)
        )

    async def on_click(self) -> None:
        await self.screen.run_action("page('timeline:TimelineScreen')")
