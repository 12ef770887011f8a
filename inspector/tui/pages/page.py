"""The base of the full screens under the header, and a page that shows any text."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from inspector.tui.context import Context
from inspector.tui.jobs import Follower
from inspector.tui.text import FAULT, MUTED, cut, plain, say
from inspector.tui.widgets.header import Header
from inspector.tui.widgets.key_bar import Hint, KeyBar
from inspector.tui.widgets.prose import Pager, Paragraph


class Page(Screen[None]):
    """A subclass fills `body`."""

    BINDINGS = [Binding("escape,q", "leave")]

    def __init__(self, context: Context, title: str, *hints: Hint) -> None:
        super().__init__()
        self.context, self.bench = context, context.bench
        self.keys, self.box = KeyBar(*hints, ("esc", "back")), Vertical(id="page")
        self.box.border_title = Content(cut(plain(title), self.app.size.width - 10))
        self.body: list[Widget] = []

    def compose(self) -> ComposeResult:
        yield Header(self.context)
        with self.box:
            yield from self.body
        yield self.keys

    def action_leave(self) -> None:
        if self.is_active:
            self.dismiss()


class TextPage(Page):
    """`write` runs in a thread: once, and again whenever `state` gives something new."""

    def __init__(
        self,
        context: Context,
        title: str,
        write: Callable[[], Iterable[Paragraph]],
        *hints: Hint,
        state: Callable[[], object] = tuple,
    ) -> None:
        super().__init__(context, title, ("↑↓", "scroll"), *hints)
        pager = Pager([say("Reading.", MUTED)])
        self.body = [pager]
        self._follower = Follower(
            context.jobs,
            state,
            lambda: list(write()),
            pager.show,
            lambda error: pager.show([say(str(error), FAULT)]),
        )

    def on_mount(self) -> None:
        self.run_worker(self._follower.follow())
