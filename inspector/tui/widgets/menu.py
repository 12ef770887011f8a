"""A list to choose from, with one line for each choice."""

from __future__ import annotations

from collections.abc import Iterable

from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding
from textual.content import Content
from textual.strip import Strip
from textual.widgets import OptionList


class Menu(OptionList):
    BINDINGS = [Binding("j", "cursor_down"), Binding("k", "cursor_up")]

    def __init__(self, *lines: Content, id: str | None = None) -> None:
        super().__init__(*map(_indented, lines), id=id)

    def add(self, line: Content) -> None:
        self.add_option(_indented(line))

    def show(self, lines: Iterable[Content], highlighted: int | None) -> None:
        self.set_options(list(map(_indented, lines)))
        self.highlighted = highlighted

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        if self.scroll_offset.y + y != self.highlighted:
            return strip
        # Without colour Textual's highlight is only bold, which many terminals hardly show.
        strip = Strip([Segment(">", next(iter(strip)).style), *strip.crop(1)])
        return strip.apply_style(Style(reverse=True)) if self.app.current_theme.ansi else strip


def _indented(line: Content) -> Content:
    return Content.assemble("  ", line)
