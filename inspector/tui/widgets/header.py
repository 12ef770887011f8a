"""The top line: which store this is, and whether what is shown is live."""

from __future__ import annotations

from textual.content import Content
from textual.widget import Widget

from inspector.tui.text import DOUBT, FAULT, GOOD, MUTED, cut, from_home, plain, say, spread
from inspector.workbench.bench import Workbench
from inspector.workbench.live import Live, Mode

_MODES = {Mode.STARTING: MUTED, Mode.LIVE: GOOD, Mode.POLLING: DOUBT, Mode.NOT_WATCHING: FAULT}
_SHORTEST_PATH = 28


class Status:
    """What every screen's header shows."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.live: Live | None = None
        self.paused = False
        self.writers_alarm = ""

    @property
    def mode(self) -> Mode:
        return self.live.mode if self.live else Mode.STARTING

    def flags(self) -> list[tuple[str, str]]:
        shown = (
            (self.bench.settings.read_only, " READ-ONLY ", f"bold reverse {DOUBT}"),
            (self.bench.info.check_only, " CHECK-ONLY ", f"bold reverse {DOUBT}"),
            (self.writers_alarm, " WRITERS ", f"bold reverse {FAULT}"),
            (self.paused, " PAUSED ", f"bold reverse {DOUBT}"),
            (True, f"● {self.mode}", f"bold {_MODES[self.mode]}"),
        )
        return [(text, style) for wanted, text, style in shown if wanted]


class Header(Widget):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._flags: list[tuple[str, str]] = []

    def on_mount(self) -> None:
        self.set_interval(0.1, self._glance)

    def _glance(self) -> None:
        if self._status.flags() != self._flags:
            self.refresh()

    def render(self) -> Content:
        bench, self._flags = self._status.bench, self._status.flags()
        right = Content(" ").join(Content.styled(*flag) for flag in self._flags)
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
