"""Reads the times that programs write in their records."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo

_LAST_SECOND = 1e11
"""This is the year 5138 in seconds and 1973 in milliseconds. Larger numbers use a finer unit."""
_JULIAN_EPOCH, _LAST_JULIAN_DAY = 2_440_587.5, 2_500_000
_FIRST_SPREADSHEET_DAY, _LAST_SPREADSHEET_DAY = 32_874, 73_051  # 1990 and 2100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)

_NUMBER = re.compile(r"[0-9]{1,20}(?:[.,][0-9]+)?|[0-9]\.[0-9]{9,}[eE]\+?[0-9]{1,2}")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\xa0\u202f])[0-9]{3}(?:\1[0-9]{3}){2,}")
_COMPACT = re.compile(r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9](?:[0-9]{6})?")
_NUMERIC_DATE = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[/.-])(?P<second>\d{1,2})(?P=mark)(?P<third>\d{1,4})"
    r"(?:[ ,T]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,]\d+)?)?"
    r"\s*(?P<half>[AaPp][Mm])?)?"
)
_ZONE_NAME = re.compile(r"(?<=\d{4}) [A-Z]{3,5}$| \([^()]*\)$|\[[\w/+-]+\]$")
_DAY_IN_WORDS = re.compile(
    r"(?i)\d\d?-[a-z]+-\d\d|(?:\d\d?[\s-]+[a-z]+|[a-z]+\s+\d\d?,)[\s-]+\d{4}"
)
_OFFSET = re.compile(r"(?:GMT|UTC)?([+-]\d\d):?(\d\d)")
_HALF_OF_DAY = re.compile(r" ([AP]M)\b")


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
    return _from_iso(text) if text[:4].isdigit() else _from_words(text)


def _from_iso(text: str) -> datetime | None:
    text = re.sub(r" ?(?:UTC|GMT|Z)$", "Z", text.upper())
    try:
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text))
    except ValueError:
        return None


def _from_words(text: str) -> datetime | None:
    """Read a date that names its month, as HTTP, mail, C and JavaScript write it."""
    from email.utils import parsedate_to_datetime  # It is slow to import.

    # The parser needs a time of day, an offset written as +0100, and no AM or PM before a zone.
    text = f"{text.replace('-', ' ')} 0:00" if _DAY_IN_WORDS.fullmatch(text) else text.upper()
    text = _OFFSET.sub(lambda found: found[1] + found[2], text).replace("-0000", "+0000")
    half = _HALF_OF_DAY.search(text)
    try:
        moment = parsedate_to_datetime(re.sub(r" [AP]M\b(?!$)", " ", text) if half else text)
    except (ValueError, OverflowError, IndexError):
        return None
    return moment.replace(hour=hour_of_day(moment.hour, half[1])) if half else moment


def _from_numeric_date(found: re.Match[str], day_first: bool | None) -> datetime | None:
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
    try:
        return datetime(year, month, day, hour_of_day(hour, found["half"]), minute, seconds)
    except ValueError:
        return None


def hour_of_day(hour: int, half: str | None) -> int:
    """Turn an hour that is followed by AM or PM into one from 0 to 23."""
    if not half:
        return hour
    return hour % 12 + (12 if half[0] in "Pp" else 0)
