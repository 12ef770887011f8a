"""Draws a timeline as lines of text: the writes as bars, and under them faults and windows."""

from __future__ import annotations

import math
from collections.abc import Sequence

from textual.content import Content

from inspector.model.verdict import FAULTS, Verdict
from inspector.model.window import Window
from inspector.tui.text import role_of
from inspector.workbench.views import Timeline

_BLOCKS = " ▁▂▃▄▅▆▇█"
_SHOWN = FAULTS | {Verdict.SUSPECT, Verdict.UNVERIFIABLE}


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

    def style(x: int, floor: int) -> str:
        # Only the foot is coloured: a red bar would say that all of its writes are bad.
        worst = timeline.worst[x]
        colour = role_of(worst) if worst in FAULTS and not floor else "primary"
        return f"${colour} on $window" if x in shaded else f"${colour}"

    return [
        Content.assemble(
            *(
                (_BLOCKS[max(0, min(level - floor * 8, 8))], style(x, floor))
                for x, level in enumerate(levels)
            )
        ).simplify()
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
