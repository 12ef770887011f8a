"""Finds transfers that started and never finished in an agent's own log."""

from __future__ import annotations

import gzip
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import tzinfo
from typing import IO

from inspector.model.encoding import sniff_encoding
from inspector.model.errors import UsageError
from inspector.model.text import as_utf8, mask_urls
from inspector.model.typed_times import parse_when
from inspector.model.window import Span
from inspector.system.files import open_regular

_SEARCHED = 1 << 16
"""Only so many characters of a line are searched."""
_LONGEST_LINE = 16 << 20
_LEAST_UNPACKED, _UNPACKED_RATIO = 64 << 20, 250
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TARGET = r"""\W++(?:(?:of|for|file|url|key|name|object)\W++)*(?P<key>[^\s"',]*[^\s"',.:;)}])"""
_TRANSFER = r"(?:download|transfer|fetch)\w*"
_BEGUN = rf"(?:start|begin)\w*(?:\W+{_TRANSFER})?|{_TRANSFER}\W+start\w*|downloading|fetching"
DEFAULT_START = rf"(?i)\b(?:{_BEGUN}){_TARGET}"
DEFAULT_FINISH = (
    rf"(?i)\b(?:(?:finish|complet|done)\w*(?:\W+{_TRANSFER})?|downloaded|fetched){_TARGET}"
)

_ISO = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z| ?[+-]\d\d:?\d\d)?"
)
_EPOCH = re.compile(r"(?<![\w.])1\d{9}(?:\d{3}|\.\d+)?(?![\w])")
_SYSLOG = re.compile(r"^([A-Z][a-z]{2}) +(\d\d?) (\d\d:\d\d:\d\d)")
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


def unfinished_transfers(path: str, start: str, finish: str, zone: tzinfo | None) -> list[Span]:
    """Each pattern names its transfer by a group `key`, else by its first group, if it has any."""
    starts, finishes = _compiled(start, "--start"), _compiled(finish, "--finish")
    under_way: dict[str, float] = {}
    spans: list[Span] = []
    seen = untimed = 0
    for line, saved_at in _lines(path):
        if ended := finishes.search(line):
            under_way.pop(_key(ended), None)
        elif began := starts.search(line):
            seen += 1
            if (moment := _moment(line, saved_at, zone)) is None:
                untimed += 1
                continue
            if (key := _key(began)) in under_way:  # started again: the first try was cut off
                spans.append(_span(key, under_way[key]))
            under_way[key] = moment
    if not seen:
        raise UsageError(
            f"No line of {path} matches the start pattern.",
            hint="Give --start and --finish, such as 'GET (\\S+)' and 'saved (\\S+)'.",
        )
    if untimed == seen:
        raise UsageError(
            f"The lines of {path} that start a transfer hold no time.",
            hint="Times are read as ISO 8601, as epoch seconds or ms, or as syslog writes them.",
        )
    return spans + [_span(key, moment) for key, moment in under_way.items()]


def _span(key: str, moment: float) -> Span:
    what = f"the transfer of {as_utf8(mask_urls(key))}" if key else "a transfer"
    return Span(moment, moment, f"{what} started and never finished")


def _compiled(pattern: str, option: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(
            f"{option} is no regular expression: {error}.", hint="Escape ( [ * and ? with \\."
        ) from None


def _key(match: re.Match[str]) -> str:
    if "key" in match.re.groupindex:
        return match["key"] or ""
    return (match[1] or "") if match.re.groups else ""


def _lines(path: str) -> Iterator[tuple[str, float]]:
    """Yield each line with the time when the log was last saved."""
    try:
        descriptor, status = open_regular(path)
        # Rotating a log by copy and truncate leaves a hole of any size before the next line.
        with suppress(OSError, AttributeError):
            os.lseek(descriptor, 0, os.SEEK_DATA)
        with open(descriptor, "rb") as file:
            raw = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            if raw is not file:
                _require_no_bomb(path, raw.read, status.st_size)
                raw.seek(0)
            with sniff_encoding(raw.peek(16)).stream(raw, "replace") as text:
                for line in _beginnings(path, text):
                    yield _COLOUR.sub("", line), status.st_mtime
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path}: {reason}.", hint="Give the agent's log.") from None


def _beginnings(path: str, text: IO[str]) -> Iterator[str]:
    """Yield the start of each line, after any zeros that a hole in the file has left."""
    length, begun = 0, False
    for piece in iter(lambda: text.readline(_SEARCHED), ""):
        if not begun and (start := piece.lstrip("\0")):
            begun = True
            yield start.rstrip("\n")
        length += len(piece)
        if piece.endswith("\n"):
            length, begun = 0, False
        if length > _LONGEST_LINE:
            raise UsageError(
                f"{path} has a line of more than {_LONGEST_LINE >> 20} MiB, the limit.",
                hint="Give the agent's log.",
            )


def _require_no_bomb(path: str, read: Callable[[int], bytes], size: int) -> None:
    room = max(_LEAST_UNPACKED, size * _UNPACKED_RATIO)
    while block := read(1 << 20):
        room -= len(block)
        if room < 0:
            raise UsageError(
                f"{path} unpacks to more than {_UNPACKED_RATIO} times its size, the limit.",
                hint="If it is the agent's log, unpack it and give that file.",
            )


def _moment(line: str, saved_at: float, zone: tzinfo | None) -> float | None:
    try:
        if found := _ISO.search(line):
            text = re.sub(" (?=[+-])", "", found[0].replace(",", ".").replace("/", "-"))
            return parse_when(text, now=saved_at, zone=zone)
        if (found := _SYSLOG.match(line)) and found[1] in _MONTHS:
            return _syslog_moment(found, saved_at, zone)
        if found := _EPOCH.search(line):
            return parse_when(found[0], now=saved_at, zone=zone)
    except UsageError:
        pass
    return None


def _syslog_moment(found: re.Match[str], saved_at: float, zone: tzinfo | None) -> float:
    """Syslog names no year: it is the last in which the line precedes the saving of the log."""
    rest = f"{_MONTHS.index(found[1]) + 1:02}-{int(found[2]):02}T{found[3]}"
    year = time.gmtime(saved_at).tm_year
    moment = parse_when(f"{year}-{rest}", now=saved_at, zone=zone)
    if moment > saved_at + 86400:
        return parse_when(f"{year - 1}-{rest}", now=saved_at, zone=zone)
    return moment
