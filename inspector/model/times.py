"""Reads the times that programs write in their records."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo

_LAST_SECOND = 1e11
"""This is the year 5138 in seconds and 1973 in milliseconds. Larger numbers use a finer unit."""
_JULIAN_EPOCH, _LAST_JULIAN_DAY = 2_440_587.5, 2_500_000
_FIRST_SPREADSHEET_DAY, _LAST_SPREADSHEET_DAY = 32_874, 73_051  # 1990 and 2100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_RFC_2822_ZONES = {
    "UT": 0, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
    "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip

_NUMBER = re.compile(r"[0-9]{1,20}(?:[.,][0-9]+)?|[0-9]\.[0-9]{9,}[eE]\+?[0-9]{1,2}")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\xa0\u202f])[0-9]{3}(?:\1[0-9]{3}){2,}")
_COMPACT = re.compile(r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9](?:[0-9]{6})?")
_NUMERIC_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[/.-])(?P<second>\d{1,2})(?P=mark)(?P<third>\d{1,4})"
    r"(?:[ ,T]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AaPp][Mm])?)?"
)
_ZONE_NAME = re.compile(r"(?<=\d{4}) [A-Z]{3,5}$| \([^()]*\)$|\[[\w/+-]+\]$")
_DAY = r"(?:[0-2]?\d|3[01])"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# dateutil finds a date in almost anything, so it is shown only text with a day and a month's name.
_DATE_IN_WORDS = re.compile(
    rf"""(?ix) (?: [^\s,]+,\s* | (?:mon|tue|wed|thu|fri|sat|sun)\s+ )??
    (?P<date> (?: {_DAY}[\s-]+{_MONTH} | {_MONTH}\s+{_DAY},? ) [\s-]+ \d[\d:][^(]* )
    (?: (?<=GMT\s) \(.*\) )?"""
)
_HTTP_DATE = re.compile(r"\w+ \w+ [12]\d{3} \d\d:\d\d:\d\d (?:GMT|(?!-0000)[+-]\d{4})")


def parse_time(
    value: object, zone: tzinfo | None = None, *, day_first: bool | None = None
) -> float | None:
    """Return `value` in epoch seconds, or None if it is no time.

    It may be epoch s, ms, us or ns, ISO 8601, or a date in numbers or in words. `zone` is for a
    time that names none, and None is the local zone. A date such as 01/02/2026 is read only when
    `day_first` says how.
    """
    moment = _read(value, day_first)
    if not isinstance(moment, datetime):
        return moment
    try:
        return (moment if moment.tzinfo or not zone else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def lacks_zone(value: object) -> bool:
    """Whether `value` is a time whose meaning depends on the zone."""
    moment = _read(value, True) or _read(value, False)
    return isinstance(moment, datetime) and moment.tzinfo is None


def day_comes_first(values: Iterable[object]) -> bool | None:
    """Whether the day precedes the month in dates like 13/02/2026. None if they do not show it."""
    orders = set()
    for value in values:
        found = _NUMERIC_DATE.fullmatch(value.strip()) if isinstance(value, str) else None
        if found and len(found["first"]) <= 2:
            first, second = int(found["first"]), int(found["second"])
            if max(first, second) > 12:
                orders.add(first > 12)
    return orders.pop() if len(orders) == 1 else None


def _read(value: object, day_first: bool | None) -> float | datetime | None:
    if isinstance(value, str):
        return _from_text(value, day_first)
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        return _from_number(value)
    return None


def _from_number(number: float) -> float | datetime | None:
    if not 0 < number < _LAST_SECOND * 1e9:
        return None
    if number < _LAST_JULIAN_DAY:
        if number >= _JULIAN_EPOCH:
            return (number - _JULIAN_EPOCH) * 86400
        if _FIRST_SPREADSHEET_DAY <= number < _LAST_SPREADSHEET_DAY:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    unit = 1
    while number >= _LAST_SECOND * unit:
        unit *= 1000
    return number / unit


def _from_text(text: str, day_first: bool | None) -> float | datetime | None:
    if text[4:5] == "-":
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            pass
        else:
            return moment if moment.year > 1 else None  # Go and .NET write "never" as the year 1.
    text = text.strip().lstrip("'")
    if not 0 < len(text) < 100:
        return None
    if _NUMBER.fullmatch(text):
        if _COMPACT.fullmatch(text):
            return _from_iso(f"{text[:8]}T{text[8:] or '00'}")
        return _from_number(int(text) if text.isdigit() else float(text.replace(",", ".")))
    if found := _GROUPED.fullmatch(text):
        return _from_number(int(text.replace(found[1], "")))
    if found := _NUMERIC_DATE.fullmatch(text):
        return _from_numeric_date(found, day_first)
    text = _ZONE_NAME.sub("", text) if "+" in text or "-" in text else text
    if found := _DATE_IN_WORDS.fullmatch(text):
        return _from_words(found["date"])
    return _from_iso(text)


def _from_iso(text: str) -> datetime | None:
    text = re.sub(r" ?(?:UTC|GMT|Z)$", "Z", text.upper())
    try:
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text))
    except ValueError:
        return None


def _from_words(text: str) -> datetime | None:
    """Read a date that names its month, as HTTP, mail and JavaScript write it."""
    # dateutil takes JavaScript's GMT+0100 for an hour behind GMT, as POSIX would.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text.upper())
    try:
        if _HTTP_DATE.fullmatch(text):
            from email.utils import parsedate_to_datetime  # It is five times as fast as dateutil.

            return parsedate_to_datetime(text)
        return _with_dateutil(text)
    except (ValueError, ArithmeticError):  # dateutil lets the errors of `decimal` through.
        return None


def _with_dateutil(text: str) -> datetime | None:
    from dateutil import parser  # It is slow to import, and few records need it.

    # It refuses 14.30.00 and 14:30 PM, which some programs write.
    text = re.sub(r"(?<= )\d\d?(?:\.\d\d){1,2}", lambda clock: clock[0].replace(".", ":"), text)
    text = re.sub(r"( (?:1[3-9]|2\d):[\d:]+) PM", r"\1", text)
    moment = parser.parse(text, default=datetime.min, tzinfos=_zone_named)
    if moment.year > 2068 and str(moment.year) not in text:
        return moment.replace(year=moment.year - 100)  # By POSIX, the year 70 is 1970.
    return moment if moment.year > 1 else None  # The year 1 is the default, so none was given.


def _zone_named(name: str | None, offset: int | None) -> tzinfo | None:
    """Any other abbreviation has several meanings, so its time counts as one with no zone."""
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    return timezone(timedelta(hours=_RFC_2822_ZONES[name])) if name in _RFC_2822_ZONES else None


def _from_numeric_date(found: re.Match[str], day_first: bool | None) -> datetime | None:
    """dateutil would swap the day and the month in silence, so their order is settled here."""
    first, second, third = map(int, found.group("first", "second", "third"))
    if len(found["first"]) == 4:
        year, month, day = first, second, third
    else:
        if max(first, second) > 12 or first == second:
            day_first = first > 12
        elif found["mark"] == ".":
            day_first = True
        elif day_first is None:
            return None
        day, month = (first, second) if day_first else (second, first)
        year = third + 2000 if third < 100 else third
    hour, minute, seconds = (int(part or 0) for part in found.group("hour", "minute", "seconds"))
    if half := found["half"]:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    try:
        return datetime(year, month, day, hour, minute, seconds)
    except ValueError:
        return None
