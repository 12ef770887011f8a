"""The pane of the main screen that shows the latest changes."""

from __future__ import annotations

from textual.content import Content
from textual.widget import Widget

from inspector.model.text import count
from inspector.tui.activity import Activity
from inspector.tui.text import MUTED, say, spread


class ActivityPane(Widget):
    def __init__(self, activity: Activity) -> None:
        super().__init__()
        self._activity = activity

    def render(self) -> Content:
        width, height = self.size
        total = say(f" {count(self._activity.total, 'change')} ", MUTED)
        title = Content.assemble(("─", "$line"), (" Activity ", "bold"), ("─" * width, "$line"))
        rule = spread(title.truncate(width - total.cell_length - 1), total, width)
        return Content("\n").join([rule, *self._activity.lines(width, max(height - 1, 1))])
