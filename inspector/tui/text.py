"""The one way by which text reaches the screen: spelled out, masked, and never read as markup."""

from __future__ import annotations

import os
import time
from datetime import tzinfo

from rich.cells import cell_len, set_cell_size
from textual.content import Content

from inspector.model.text import printable
from inspector.model.typed_times import local_time
from inspector.model.verdict import Verdict
from inspector.tui import terminal

MUTED, HEADING, KEY = "$muted", "bold $primary", "bold $accent"
FAULT, DOUBT, GOOD = "$fault", "$doubt", "$good"
_ROLES = {"X": "fault", "!": "decide", "~": "doubt", "?": "doubt", "-": "muted", ".": "good"}


def plain(text: str) -> str:
    text = printable(text)
    return text.encode("ascii", "backslashreplace").decode() if terminal.is_ascii() else text


def key_name(key: str) -> str:
    """Where arrows cannot be drawn, the letters that do the same."""
    return {"↑↓": "j k", "←→": "h l"}.get(key, key) if terminal.is_ascii() else key


def say(text: str, style: str = "") -> Content:
    return Content.styled(plain(text), style) if style else Content(plain(text))


def cell(text: str, width: int, style: str = "") -> Content:
    """Exactly `width` columns of it."""
    return Content.assemble((set_cell_size(cut(plain(text), width), width), style))


def cut(text: str, width: int) -> str:
    """Shortened in the middle, since both ends of a key tell."""
    if cell_len(text) <= width:
        return text
    head = (width - 1) * 2 // 5
    tail = ""
    for char in reversed(text):
        if cell_len(char + tail) > width - 1 - head:
            break
        tail = char + tail
    return f"{set_cell_size(text, head)}…{tail}" if width > 0 else ""


def spread(left: Content, right: Content, width: int) -> Content:
    """One line with `right` at its end. `left` gives way."""
    room = max(0, width - right.cell_length - bool(right))
    left = left.truncate(room, ellipsis=True) if left.cell_length > room else left
    return Content.assemble(left, " " * (width - left.cell_length - right.cell_length), right)


def from_home(text: str) -> str:
    """With `~` for the home folder, where a path in `text` begins with it."""
    home = os.path.expanduser("~").rstrip("/")
    return f" {text}".replace(f" {home}/", " ~/")[1:] if home else text


def role_of(verdict: Verdict) -> str:
    """The theme's colour for it."""
    return _ROLES[verdict.mark]


def badge(verdict: Verdict, width: int = 0) -> Content:
    return Content.styled(f"{verdict.mark} {verdict}".ljust(width), f"${role_of(verdict)}")


def bar(fraction: float, width: int) -> Content:
    full = round(max(0.0, min(fraction, 1.0)) * width)
    return Content.assemble(("█" * full, "$primary"), ("─" * (width - full), "$line"))


def clock(moment: float, zone: tzinfo | None, *, seconds: bool = False) -> str:
    """The time of day, with as much of the date as tells it from today."""
    then, today = local_time(moment, zone), local_time(time.time(), zone)
    if then[:10] == today[:10]:
        return then[11 : 19 if seconds else 16]
    return then[5:16] if then[:4] == today[:4] else then[:10]
