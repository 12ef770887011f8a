"""Reads JSON Lines: one record a line, of which any may be torn."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from inspector.stores.index.readers.json_comments import blanked
from inspector.stores.index.text import Damage, too_deep

_decode = msgspec.json.Decoder().decode
_decode_leniently = json.JSONDecoder().raw_decode
_LONGEST_SALVAGE = 1 << 16
COMMENT_STARTS = ("#", "//", "```")


def parse_line(line: str) -> Any:
    """The map or list on the line; None if it holds neither."""
    try:
        try:
            value = _decode(line)
        except (ValueError, msgspec.MsgspecError):
            # Python writes NaN and lone surrogates, which only its own reader takes.
            text = line.lstrip("\ufeff")  # where files were joined, a mark may begin any line
            value = json.loads(blanked(text) if text.lstrip()[:1] in ("{", "[") else text)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        return None
    return value if isinstance(value, dict | list) else None


def as_member(value: Any) -> Any:
    """The name and the value on a line such as {"a.tar": ...}; else an empty list."""
    return list(*value.items()) if isinstance(value, dict) and len(value) == 1 else []


def read_records(
    lines: Iterable[str], keyed: bool, damage: Damage
) -> Iterator[tuple[Any, str, int]]:
    """Each record, its text, and where that starts."""
    end = 0
    for number, line in enumerate(lines, 1):
        start, end = end, end + len(line)
        value = parse_line(line)
        if value is None:
            if not line.strip(" \t\r\n\x1a") or line.lstrip().startswith(COMMENT_STARTS):
                continue
            damage.note_line(number, line)
            value, cut = _appended_to_torn(line)
            if value is None:
                continue
            line, start = line[cut:], start + cut
        yield as_member(value) if keyed else value, line.rstrip("\r\n"), start


def _appended_to_torn(line: str) -> tuple[Any, int]:
    """The whole record that a restarted owner wrote straight after a torn one."""
    first = line.rfind("\0") + 1
    if len(line) - first > _LONGEST_SALVAGE:
        return None, 0
    length = len(line.rstrip())
    for _ in range(64):
        first = line.find("{", first)
        if first < 0:
            break
        try:
            value, end = _decode_leniently(line, first)
        except (ValueError, RecursionError):
            end = 0
        if end == length and not line[:first].rstrip().endswith(":"):
            return value, first
        first += 1
    return None, 0
