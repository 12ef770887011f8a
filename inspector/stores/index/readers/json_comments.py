"""Hides the comments and trailing commas that hand edits leave in JSON.

They are turned into spaces, so that every position and line number stays what it was.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from inspector.stores.index.text import LONGEST_RECORD

NOTE = "It has comments or a trailing comma. They are passed over, but its owner may refuse them."

# These patterns are compiled on first use, since most indexes never need them.
_COMMENT = r"//[^\r\n]*+(?=[\r\n])|/\*(?s:.*?)\*/"
_GAP = rf"(?:[ \t\r\n]++|{_COMMENT})*+"
# `}//` is left to be refused: it may be the rest of a URL in an older, longer index.
_KEPT = rf'(?:[^"/,]++(?:(?<=[]}}])//)?|"(?:[^"\\]++|\\.)*+"|,(?={_GAP}[^]}}/]))*+'
_EXTRA = rf"{_COMMENT}|,(?={_GAP}[]}}])"


def blanked(text: str) -> str:
    """The text with spaces in place of its comments and trailing commas."""
    if "," not in text and "/" not in text:
        return text
    return "".join(_blank_start(text + "\n"))[:-1]


def blanking(read: Callable[[int], str]) -> Callable[[int], str]:
    """Wrap a file's `read`, so that it gives the blanked text."""
    held = ""

    def read_blanked(size: int) -> str:
        nonlocal held
        while len(held) <= LONGEST_RECORD and (more := read(max(size, len(held)))):
            done, held = _blank_start(held + more)
            if done:
                return done
        last, held = held, ""
        return blanked(last)

    return read_blanked


def without_comma(gap: str) -> str:
    """The text between two records, with its comments but not its comma."""
    return re.sub(rf"({_COMMENT})|,", r"\1", gap)


def _blank_start(text: str) -> tuple[str, str]:
    """The blanked start, and the rest, whose meaning depends on what follows."""
    kept, extra = re.compile(_KEPT).match, re.compile(_EXTRA).match
    pieces, at = [], 0
    while plain := kept(text, at):
        pieces.append(plain[0])
        at = plain.end()
        if not (found := extra(text, at)):
            break
        pieces.append("\n".join(" " * len(line) for line in found[0].split("\n")))
        at = found.end()
    return "".join(pieces), text[at:]
