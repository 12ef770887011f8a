"""Finds out whether the terminal shows only ASCII, and draws on one that does."""

from __future__ import annotations

import locale
import sys
from functools import cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_STAND_INS = {
    "-": "·─━╌╍╴╶╸╺▔",
    "|": "│┃▏▎▍▌▋▊▉▕▐",
    "+": "╭╮╰╯┌┐└┘┏┓┗┛┬┴├┤┼",
    "_": "▁",
    ".": "▂",
    ":": "▃▄",
    "#": "▅▆▇█",
    "=": "░",
    "~": "…",
    "<": "←",
    ">": "→",
    "^": "↑▲",
    "v": "↓▼",
    "*": "●",
}
_TO_ASCII = {ord(glyph): letter for letter, glyphs in _STAND_INS.items() for glyph in glyphs}


@cache
def is_ascii() -> bool:
    encodings = locale.getencoding(), getattr(sys.__stderr__, "encoding", "utf-8")
    return not all("utf" in encoding.lower() for encoding in encodings)


class AsciiOnly(LineFilter):
    """Replaces each other character by ASCII of the same width."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(_as_ascii(text), style, control) for text, style, control in segments]


def _as_ascii(text: str) -> str:
    if text.isascii() or (text := text.translate(_TO_ASCII)).isascii():
        return text
    return "".join(char if char.isascii() else "?" * cell_len(char) for char in text)
