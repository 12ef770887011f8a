"""The page that lists all the latest changes."""

from __future__ import annotations

from textual.binding import Binding

from inspector.model.text import count
from inspector.tui.context import Context
from inspector.tui.pages.page import Page
from inspector.tui.text import say
from inspector.tui.widgets.prose import Pager

_MARGINS = 6


class ActivityScreen(Page):
    BINDINGS = [Binding("p", "pause"), Binding("l", "leave")]

    def __init__(self, context: Context) -> None:
        super().__init__(context, "Live activity, newest first", ("↑↓", "scroll"), ("p", "pause"))
        self._pager = Pager()
        self._shown: object = None
        self.body = [self._pager]

    def on_mount(self) -> None:
        self._redraw()
        self.set_interval(0.4, self._redraw)

    def _redraw(self) -> None:
        activity, width = self.context.activity, self.app.size.width - _MARGINS
        if (state := (activity.total, activity.relapsed, width)) != self._shown:
            self._shown = state
            self._pager.show(activity.lines(width))
            self.box.border_subtitle = say(count(activity.total, "change"))

    def action_pause(self) -> None:
        self.context.paused = not self.context.paused
        does = "resume" if self.context.paused else "pause"
        self.keys.show(("↑↓", "scroll"), ("p", does), ("esc", "back"))
