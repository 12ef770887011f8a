"""Shows what must not be missed: a view that is not live, a relapse, an unfinished repair."""

from __future__ import annotations

from textual.content import Content

from inspector.tui.text import from_home, say, spread
from inspector.tui.widgets.prose import MORE, Lines, wrapped

_MOST_LINES = 2


class Notices(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._notices: list[tuple[str, str]] = []

    def show(self, notices: list[tuple[str, str]]) -> None:
        if notices != self._notices:
            self._notices = notices
            self.refresh(layout=True)

    def lines(self, width: int) -> list[Content]:
        lines = wrapped(
            ((say("! ", how), say(from_home(text), how)) for text, how in self._notices), width
        )
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [spread(lines[_MOST_LINES - 1], MORE, width)]
        return lines
