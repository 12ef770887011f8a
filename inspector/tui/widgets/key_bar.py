"""The line that shows which keys work here. Each can be clicked."""

from __future__ import annotations

from itertools import starmap

from textual import events
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from inspector.tui.text import KEY, key_name

Hint = tuple[str, str]
"""A key as it is shown, and what it does."""
_GAP = 2
_KEY_NAMES = {"esc": "escape", "?": "question_mark", "/": "slash", ":": "colon"}


class KeyBar(Widget):
    """Hints that do not fit are left out from the end, except for the last `pinned`."""

    ALLOW_SELECT = False
    hints: reactive[tuple[Hint, ...]] = reactive(())

    def __init__(self, *hints: Hint, pinned: int = 1) -> None:
        super().__init__()
        self.hints, self._pinned = hints, pinned

    def show(self, *hints: Hint) -> None:
        self.hints = hints

    def _fitting(self) -> list[Hint]:
        hints = [(key_name(key), does) for key, does in self.hints]
        while len(hints) > self._pinned and sum(starmap(_width, hints)) - _GAP > self.size.width:
            del hints[-self._pinned - 1]
        return hints

    def render(self) -> Content:
        parts = (Content.assemble((key, KEY), f" {does}") for key, does in self._fitting())
        return Content(" " * _GAP).join(parts)

    def on_click(self, event: events.Click) -> None:
        edge = self.gutter.left
        for key, does in self._fitting():
            edge += _width(key, does)
            if event.x < edge:
                self.app.simulate_key(_KEY_NAMES.get(key, key))
                return


def _width(key: str, does: str) -> int:
    return len(f"{key} {does}") + _GAP
