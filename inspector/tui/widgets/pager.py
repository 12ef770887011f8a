"""Shows text that scrolls by the keys of `less`."""

from __future__ import annotations

from collections.abc import Iterable

from textual.binding import Binding
from textual.containers import VerticalScroll

from inspector.tui.widgets.prose import Paragraph, Prose


class Pager(VerticalScroll):
    BINDINGS = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("ctrl+d,space", "page_down"),
        Binding("ctrl+u", "page_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]

    def __init__(self, paragraphs: Iterable[Paragraph] = ()) -> None:
        self.prose = Prose(paragraphs)
        super().__init__(self.prose)

    def show(self, paragraphs: Iterable[Paragraph]) -> None:
        self.prose.show(paragraphs)
