"""What must not be missed: a view that is not live, a relapse, an unfinished repair."""

from __future__ import annotations

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from inspector.tui.text import KEY, MUTED, from_home, say, spread
from inspector.tui.widgets.prose import wrapped

_MOST_LINES = 2


class Notices(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.notices: list[tuple[str, str]] = []
        """Each with its style, the most urgent first."""

    def show(self, notices: list[tuple[str, str]]) -> None:
        if notices != self.notices:
            self.notices = notices
            self.refresh(layout=True)

    def _lines(self, width: int) -> list[Content]:
        lines = wrapped(
            ((say("! ", how), say(from_home(text), how)) for text, how in self.notices), width
        )
        if len(lines) > _MOST_LINES:
            more = Content.assemble(("More: ", MUTED), ("i", KEY))
            lines[_MOST_LINES - 1 :] = [spread(lines[_MOST_LINES - 1], more, width)]
        return lines

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))
