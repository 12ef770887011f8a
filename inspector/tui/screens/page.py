"""A full screen under the header; and one that shows any text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen

from inspector.tui.access import jobs_of
from inspector.tui.jobs import Follower
from inspector.tui.text import FAULT, MUTED, cut, plain, say
from inspector.tui.widgets.header import Header
from inspector.tui.widgets.key_bar import Hint, KeyBar
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import Paragraph

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen


class Page(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "leave")]

    def __init__(self, main: MainScreen, title: str, *hints: Hint) -> None:
        super().__init__()
        self.main, self.bench = main, main.bench
        self.keys, self.box = KeyBar(*hints, ("esc", "back")), Vertical(id="page")
        self.box.border_title = Content(cut(plain(title), self.app.size.width - 10))

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        yield Header(self.main.status)
        with self.box:
            yield from self.body()
        yield self.keys

    def action_leave(self) -> None:
        if self.is_active:
            self.dismiss()


class TextPage(Page):
    """`write` runs in a thread: once, and again whenever `state` gives something new."""

    def __init__(
        self,
        main: MainScreen,
        title: str,
        write: Callable[[], Iterable[Paragraph]],
        *hints: Hint,
        state: Callable[[], object] = tuple,
    ) -> None:
        super().__init__(main, title, ("↑↓", "scroll"), *hints)
        self.reader = Pager([say("Reading.", MUTED)])
        self.follower = Follower(
            jobs_of(self),
            state,
            lambda: list(write()),
            self.reader.show,
            lambda error: self.reader.show([say(str(error), FAULT)]),
        )

    def body(self) -> ComposeResult:
        yield self.reader

    def on_mount(self) -> None:
        self.run_worker(self.follower.follow())
