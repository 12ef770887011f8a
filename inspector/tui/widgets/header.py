"""The top line: which store this is, and whether what is shown is live."""

from __future__ import annotations

from textual.content import Content
from textual.widget import Widget

from inspector.tui.context import Context
from inspector.tui.text import DOUBT, FAULT, GOOD, MUTED, cut, from_home, plain, say, spread
from inspector.workbench.views import Mode

_MODES = {Mode.STARTING: MUTED, Mode.LIVE: GOOD, Mode.POLLING: DOUBT, Mode.NOT_WATCHING: FAULT}
_SHORTEST_PATH = 28


class Header(Widget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self._shown: list[tuple[str, str]] = []

    def on_mount(self) -> None:
        self.set_interval(0.1, self._redraw)

    def _redraw(self) -> None:
        if _flags(self.context) != self._shown:
            self.refresh()

    def render(self) -> Content:
        bench, self._shown = self.context.bench, _flags(self.context)
        right = Content(" ").join(Content.styled(*flag) for flag in self._shown)
        room = self.size.width - right.cell_length - 2
        path = plain(from_home(bench.settings.path))
        facts = [bench.store.kind, f"{bench.info.family} cache"]
        if origin := bench.settings.origin:
            facts.append(f"origin {from_home(origin)}")
        while facts and len(plain(" - ".join(facts))) + 2 + min(len(path), _SHORTEST_PATH) > room:
            facts.pop()
        tail = Content(" · ").join(map(say, facts)).stylize(MUTED)
        name = Content.styled(cut(path, room - tail.cell_length - 2), "bold")
        return spread(Content.assemble(name, "  ", tail), right, self.size.width)


def _flags(context: Context) -> list[tuple[str, str]]:
    mode = context.live.mode if context.live else Mode.STARTING
    flags = (
        (context.bench.settings.read_only, " READ-ONLY ", f"bold reverse {DOUBT}"),
        (context.bench.info.check_only, " CHECK-ONLY ", f"bold reverse {DOUBT}"),
        (context.writers_alarm, " WRITERS ", f"bold reverse {FAULT}"),
        (context.paused, " PAUSED ", f"bold reverse {DOUBT}"),
        (True, f"● {mode}", f"bold {_MODES[mode]}"),
    )
    return [(text, style) for wanted, text, style in flags if wanted]
