"""The headline: what happened, and which key to press."""

from __future__ import annotations

from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget

from inspector.model.verdict import EXIT_OK
from inspector.tui.overview import Overview
from inspector.tui.text import DOUBT, KEY, MUTED, say
from inspector.tui.widgets.prose import wrapped
from inspector.tui.wording import advice

_MOST_LINES = 3


class Answer(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._sentences = [say("Opening the store.", MUTED)]
        self._advice = Content("")
        self._shown: object = None

    def show(self, overview: Overview, *, can_repair: bool, age: str) -> None:
        """`age` is that of earlier results, while they have not been checked again."""
        summary, headline = overview.summary, overview.headline
        mood = "good" if summary.exit_code == EXIT_OK and summary.total else "doubt"
        mood = "fault" if summary.faults else mood if overview.finished else "muted"
        if self._shown == (headline, mood, age):
            return
        self._shown = headline, mood, age
        first, *rest = headline.sentences or ("",)
        lead, colon, more = first.partition(": ")
        opening = Content.assemble(
            say(f"As of {age}: " if age else "", DOUBT),
            say(lead + colon, f"bold ${mood}" if mood != "muted" else "bold"),
            say(more),
        )
        self._sentences, self._advice = [opening, *map(say, rest)], Content("")
        if step := advice(headline.next, can_repair=can_repair):
            self._advice = Content.assemble(
                ("Press ", "bold"), (step[0], KEY), (f" {step[1]}.", "bold")
            )
        self.set_classes(mood)
        self.refresh(layout=True)

    def _lines(self, width: int) -> list[Content]:
        """The advice is never cut: later sentences give way, and `i` shows them."""
        first, *rest = self._sentences
        more = Content.assemble(("More: ", MUTED), ("i", KEY))
        for kept in range(len(rest), -1, -1):
            others = [*rest[:kept], *[more] * (kept < len(rest))]
            # With a fault the advice answers the first sentence; without, the last.
            at_once = self.has_class("fault")
            above = [first] if at_once else [first, *others]
            below = [self._advice, *others] if at_once else [self._advice]
            for layout in ([above, below], [above + below]):
                paragraphs = (Content(" ").join(filter(None, parts)) for parts in layout)
                if len(lines := wrapped(filter(None, paragraphs), width)) <= _MOST_LINES:
                    return lines
        ending = Content(" ").join(filter(None, [self._advice, more]))
        return [*wrapped([first], width)[: _MOST_LINES - 1], ending]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))
