"""The whole feed of what the watcher saw."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from inspector.model.text import count
from inspector.tui.screens.page import Page
from inspector.tui.text import say
from inspector.tui.widgets.pager import Pager

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen

_MARGINS = 6


class ActivityScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("p", "pause"), Binding("l", "leave")]

    def __init__(self, main: MainScreen) -> None:
        super().__init__(main, "Live activity, newest first", ("↑↓", "scroll"), ("p", "pause"))
        self._reader = Pager()
        self._shown: object = None

    def body(self) -> ComposeResult:
        yield self._reader

    def on_mount(self) -> None:
        self._glance()
        self.set_interval(0.4, self._glance)

    def _glance(self) -> None:
        activity, width = self.main.activity, self.app.size.width - _MARGINS
        if (state := (activity.total, activity.relapsed, width)) != self._shown:
            self._shown = state
            self._reader.show(activity.lines(width))
            self.box.border_subtitle = say(count(activity.total, "change"))

    def action_pause(self) -> None:
        self.main.action_pause()
        does = "resume" if self.main.status.paused else "pause"
        self.keys.show(("↑↓", "scroll"), ("p", does), ("esc", "back"))
