"""Finds transfers that started and never finished in an agent's own log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import tzinfo

from inspector.model.encoding import sniff_encoding
from inspector.model.errors import UsageError
from inspector.model.text import as_utf8, mask_urls
from inspector.model.when import parse_when
from inspector.model.window import Span
from inspector.system.files import open_regular

_LONGEST_LINE = 1 << 16
_TARGET = r"""\W+(?:(?:of|for|file|url|key|name|object)\W+)*(?P<key>[^\s"',]*[^\s"',.:;)}])"""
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
    except re.error as error:
        raise UsageError(
            f"{option} is no regular expression: {error}.", hint="Escape ( [ * and ? with \\."
        ) from None


def _key(match: re.Match[str]) -> str:
    if "key" in match.re.groupindex:
        return match["key"] or ""
    return (match[1] or "") if match.re.groups else ""


def _lines(path: str) -> Iterator[tuple[str, float]]:
    import gzip
    import io

    try:
        descriptor, status = open_regular(path)
        with open(descriptor, "rb") as file:
            raw = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            encoding = sniff_encoding(raw.peek(4096)[:4096])
            raw.read(len(encoding.bom))
            with io.TextIOWrapper(raw, encoding.codec, "replace") as text:
                for line in iter(lambda: text.readline(_LONGEST_LINE), ""):
                    yield line.rstrip("\n"), status.st_mtime
    except (OSError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {path}: {reason}.", hint="Give the agent's log.") from None


def _moment(line: str, saved_at: float, zone: tzinfo | None) -> float | None:
    try:
        if found := _ISO.search(line):
            text = (
                found[0].replace(",", ".").replace("/", "-").replace(" +", "+").replace(" -", "-")
            )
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
    import time

    rest = f"{_MONTHS.index(found[1]) + 1:02}-{int(found[2]):02}T{found[3]}"
    year = time.gmtime(saved_at).tm_year
    moment = parse_when(f"{year}-{rest}", now=saved_at, zone=zone)
    if moment > saved_at + 86400:
        return parse_when(f"{year - 1}-{rest}", now=saved_at, zone=zone)
    return moment
