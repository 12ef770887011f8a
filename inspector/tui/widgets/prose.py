"""Shows paragraphs, which wrap beside their labels."""

from __future__ import annotations

from collections.abc import Iterable

from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from inspector.tui.text import HEADING, KEY, MUTED, say

Paragraph = Content | tuple[Content, Content]
"""A pair is a label and the text that hangs beside it."""
BLANK = Content("")
MORE = Content.assemble(("More: ", MUTED), ("i", KEY))


def heading(title: str) -> list[Paragraph]:
    return [BLANK, say(title, HEADING)]


def labelled(label: str, text: Content | str, width: int = 15, style: str = MUTED) -> Paragraph:
    return say(f"{label} ".ljust(width), style), say(text) if isinstance(text, str) else text


def wrapped(paragraphs: Iterable[Paragraph], width: int) -> list[Content]:
    lines = []
    for paragraph in paragraphs:
        label, text = paragraph if isinstance(paragraph, tuple) else (BLANK, paragraph)
        room = max(width - label.cell_length, 8)
        for place, line in enumerate([text] if text.cell_length <= room else text.wrap(room)):
            lines.append(Content.assemble(" " * label.cell_length if place else label, line))
    return lines


class Lines(Widget):
    """A widget that wraps its own text, and is as tall as the result."""

    def lines(self, width: int) -> list[Content]:
        raise NotImplementedError

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width))

    def render(self) -> Content:
        return Content("\n").join(self.lines(self.size.width))


class Prose(Lines):
    def __init__(self, paragraphs: Iterable[Paragraph] = (), *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.paragraphs = list(paragraphs)

    def show(self, paragraphs: Iterable[Paragraph]) -> None:
        self.paragraphs = list(paragraphs)
        self.refresh(layout=True)

    def lines(self, width: int) -> list[Content]:
        return wrapped(self.paragraphs, width)


class Pager(VerticalScroll):
    """Prose that scrolls by the keys of `less`."""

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
