"""Shows the headline: what happened, and which key to press."""

from __future__ import annotations

from textual.content import Content

from inspector.model.verdict import EXIT_OK
from inspector.tui.overview import Overview
from inspector.tui.text import DOUBT, KEY, MUTED, say
from inspector.tui.widgets.prose import MORE, Lines, wrapped
from inspector.tui.wording import advice

_MOST_LINES = 3


class Answer(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._sentences = [say("Opening the store.", MUTED)]
        self._advice = Content("")
        self._shown: object = None

    def show(self, overview: Overview, *, can_repair: bool, age: str) -> None:
        """`age` is that of earlier results, while they have not been checked again."""
        headline, mood = overview.headline, _mood(overview)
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
            key, purpose = step
            self._advice = Content.assemble(
                ("Press ", "bold"), (key, KEY), (f" {purpose}.", "bold")
            )
        self.set_classes(mood)
        self.refresh(layout=True)

    def lines(self, width: int) -> list[Content]:
        """The advice is never cut: later sentences give way, and `i` shows them."""
        first, *rest = self._sentences
        for kept in range(len(rest), -1, -1):
            others = [*rest[:kept], MORE] if kept < len(rest) else rest
            # With a fault the advice answers the first sentence; without, the last.
            at_once = self.has_class("fault")
            above = [first] if at_once else [first, *others]
            below = [self._advice, *others] if at_once else [self._advice]
            for layout in ([above, below], [above + below]):
                paragraphs = (Content(" ").join(filter(None, parts)) for parts in layout)
                if len(lines := wrapped(filter(None, paragraphs), width)) <= _MOST_LINES:
                    return lines
        ending = Content(" ").join(filter(None, [self._advice, MORE]))
        return [*wrapped([first], width)[: _MOST_LINES - 1], ending]


def _mood(overview: Overview) -> str:
    """The name of the headline's colour, which is also the widget's CSS class."""
    summary = overview.summary
    if summary.faults:
        return "fault"
    if not overview.finished:
        return "muted"
    return "good" if summary.exit_code == EXIT_OK and summary.total else "doubt"
