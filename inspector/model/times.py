"""Times as programs write them in records."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo

_LAST_SECOND = 1e11
"""The year 5138 in seconds and 1973 in milliseconds: larger numbers count in a finer unit."""
_JULIAN_DAYS = (2_440_587.5, 2_500_000)
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)

_NUMBER = re.compile(r"[0-9]{1,20}(?:[.,][0-9]+)?|[0-9]\.[0-9]{9,}[eE]\+?[0-9]{1,2}")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\xa0\u202f])[0-9]{3}(?:\1[0-9]{3}){2,}")
_COMPACT = re.compile(r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9](?:[0-9]{6})?")
_NUMERIC_DATE = re.compile(
    r"(\d{1,4})([/.-])(\d{1,2})\2(\d{1,4})"
    r"(?:[ ,T]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([AaPp][Mm])?)?"
)
_ZONE_NAME = re.compile(r"(?<=\d{4}) [A-Z]{3,5}$| \([^()]*\)$|\[[\w/+-]+\]$")


def parse_time(
    value: object, zone: tzinfo | None = None, *, day_first: bool | None = None
) -> float | None:
    """Epoch seconds, from epoch s, ms, us or ns, ISO 8601 or an HTTP date; None for no time.

    `zone` is for a time that names none; None is the local zone. A date such as 01/02/2026 is
    read only when `day_first` says how.
    """
    moment = _from_text(value, day_first) if type(value) is str else _read(value, day_first)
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
    """The order of day and month in a column of dates like 13/02/2026, if any of them shows it."""
    orders = set()
    for value in values:
        found = _NUMERIC_DATE.fullmatch(value.strip()) if isinstance(value, str) else None
        if found and len(found[1]) <= 2 and max(int(found[1]), int(found[3])) > 12:
            orders.add(int(found[1]) > 12)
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
    if number < _JULIAN_DAYS[1]:
        if number >= _JULIAN_DAYS[0]:
            return (number - _JULIAN_DAYS[0]) * 86400
        if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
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
            return moment if moment.year > 1 else None  # the year 1 is "never" in Go and .NET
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
    return _from_iso(text) or _from_words(text)


def _from_iso(text: str) -> datetime | None:
    text = re.sub(r" ?(?:UTC|GMT|Z)$", "Z", text.upper())
    try:
        return datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text))
    except ValueError:
        return None


def _from_words(text: str) -> datetime | None:
    """HTTP's three forms, and JavaScript's `Date.toString`."""
    from email.utils import parsedate_to_datetime  # slow to import

    for form in ("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"):
        if ":" not in text:
            try:
                return datetime.strptime(text, form)
            except ValueError:
                continue
    try:
        moment = parsedate_to_datetime(re.sub(r"GMT(?=[+-]\d{4})", "", text))
    except (ValueError, OverflowError, IndexError):
        return None
    if text.upper().endswith(("AM", "PM")):
        return moment.replace(hour=_on_24_hours(moment.hour, text[-2:]))
    return moment.replace(tzinfo=UTC) if text.endswith("-0000") else moment


def _from_numeric_date(found: re.Match[str], day_first: bool | None) -> datetime | None:
    first, second, third = int(found[1]), int(found[3]), int(found[4])
    if len(found[1]) == 4:
        year, month, day = first, second, third
    else:
        if max(first, second) > 12 or first == second:
            day_first = first > 12
        elif found[2] == ".":
            day_first = True
        elif day_first is None:
            return None
        day, month = (first, second) if day_first else (second, first)
        year = third + 2000 if third < 100 else third
    hour, minute, seconds = (int(part or 0) for part in found.group(5, 6, 7))
    try:
        return datetime(year, month, day, _on_24_hours(hour, found[8]), minute, seconds)
    except ValueError:
        return None


def _on_24_hours(hour: int, half: str | None) -> int:
    return hour % 12 + 12 * (half.upper() == "PM") if half else hour
