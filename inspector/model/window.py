"""Defines windows: the spans of time around interruptions, in which writes are suspect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

DEFAULT_MARGIN = 300.0
"""A span is widened by this many seconds at each end, to make a window."""
_REASONS_KEPT = 3


class Span(Struct, frozen=True):
    """A span is the evidence of one interruption. Its times are epoch seconds."""

    start: float
    end: float
    reason: str

    def padded(self, margin: float) -> Span:
        return Span(self.start - margin, self.end + margin, self.reason)


class Window(Struct, frozen=True):
    id: int
    start: float
    end: float
    reasons: tuple[str, ...]
    by_hand: bool = False
    """Whether a person added it. Otherwise it was found from evidence."""

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    def holds(self, moment: float | None) -> bool:
        return moment is not None and self.start <= moment <= self.end

    def overlaps(self, other: Span | Window) -> bool:
        return self.start <= other.end and other.start <= self.end


def merge(windows: Sequence[Window], spans: Iterable[Span], next_id: int) -> list[Window]:
    """Add `spans` to `windows`. Found windows that overlap are merged, under the oldest id.

    A window that a person made keeps the bounds that they gave it.
    """
    found = [window for window in windows if not window.by_hand]
    added = [Window(0, span.start, span.end, (span.reason,)) for span in spans]
    merged: list[Window] = []
    for window in sorted(found + added, key=lambda window: (window.start, not window.id)):
        if merged and merged[-1].overlaps(window):
            merged[-1] = _joined(merged[-1], window)
        else:
            merged.append(window)
    for place, window in enumerate(merged):
        if not window.id:
            merged[place] = replace(window, id=next_id)
            next_id += 1
    return sorted(merged + [window for window in windows if window.by_hand], key=lambda w: w.id)


def _joined(first: Window, second: Window) -> Window:
    # Saved reasons come first, so that checking again never reorders or replaces them.
    older, newer = sorted((first, second), key=lambda window: (not window.id, window.id))
    reasons = tuple(dict.fromkeys(older.reasons + newer.reasons))[:_REASONS_KEPT]
    return Window(older.id, first.start, max(first.end, second.end), reasons)
