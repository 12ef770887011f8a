"""Moments, durations and zones as people type and read them. A zone of None is the local one."""

from __future__ import annotations

import math
import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from inspector.model.errors import UsageError

_WHEN_HINT = (
    'Write it like "2h ago", "yesterday 14:00", "today 2pm", "2026-03-01T02:14:00Z" '
    "or epoch seconds."
)
_UNITS = {
    name: seconds
    for seconds, names in (
        (0.001, "ms msec millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w wk wks week weeks"),
    )
    for name in names.split()
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NAMED_CLOCKS = {"": "0:00", "midnight": "0:00", "noon": "12:00"}
_EARLIEST_EPOCH = 1e8  # 1973: a smaller number is a year, a date or a slip
_LATEST_EPOCH = 1e11

# Left to the cache of `re`, so that importing this module compiles nothing.
_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_AMOUNT = rf"({_NUMBER}|an? )\s*([a-z]+)[\s,]*(?:and\s+)?"
_OFFSET = r"(?:utc|gmt)?\s*([+-])(\d\d?)(?::?([0-5]\d))?"
_ZONE_AT_END = (
    r"(?i)(?:(?<=\d)|\s)((?:utc|gmt)?[+-]\d\d?(?::?\d\d)?|z|utc|gmt)$|\s([a-z]+/[\w/+-]+)$"
)
_DAY = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)|(\d{4})(\d\d)(\d\d)(?!\d)"
_CLOCK = r"(\d\d?)(?::?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?)?\s*(?:([ap])\.?m\.?)?"


def parse_when(text: str, *, now: float, zone: tzinfo | None) -> float:
    """Epoch seconds. A time of day with no day is its latest occurrence up to `now`."""
    typed = " ".join(text.split())
    try:
        moment = _absolute(typed.lower(), now)
        if moment is None:
            rest, named = _split_zone(typed)
            moment = _on_the_calendar(rest.lower(), now, named or zone)
        datetime.fromtimestamp(moment, UTC)
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"Cannot read {text!r} as a time.", hint=_WHEN_HINT) from None
    return moment


def names_zone(text: str) -> bool:
    """False when `parse_when` has to assume a zone for `text`."""
    typed = " ".join(text.split())
    try:
        return _absolute(typed.lower(), 0) is not None or _split_zone(typed)[1] is not None
    except UsageError:
        return False


def parse_duration(text: str) -> float:
    """Seconds, from "90s", "5 minutes", "1h30m" or a bare number of seconds."""
    typed = text.strip().lower()
    seconds = float(typed) if re.fullmatch(_NUMBER, typed) else _duration(typed)
    if seconds is None or not math.isfinite(seconds):
        raise UsageError(
            f"Cannot read {text!r} as a duration.", hint='Write it like "90s", "5m" or "1h30m".'
        )
    return seconds


def parse_zone(text: str) -> tzinfo:
    """From "UTC", an offset ("+02:00", "UTC-5") or an IANA name ("Europe/Berlin")."""
    typed = text.strip()
    if typed.lower() in ("z", "utc", "gmt"):
        return UTC
    if (found := re.fullmatch(_OFFSET, typed.lower())) and int(found[2]) < 24:
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return timezone(-offset if found[1] == "-" else offset)
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(typed)
    except (KeyError, ValueError, OSError):
        for name in zoneinfo.available_timezones():
            if name.lower() == typed.lower().replace(" ", "_"):
                return zoneinfo.ZoneInfo(name)
    raise UsageError(
        f"Unknown time zone {text!r}.", hint='Write it like "UTC", "+02:00" or "Europe/Berlin".'
    )


def iso_utc(moment: float) -> str:
    """ "2026-03-01T02:14:00Z". A moment beyond the calendar gives the calendar's nearest end."""
    found = _datetime(moment, UTC) or (datetime.max if moment > 0 else datetime.min)
    return found.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def local_time(moment: float, zone: tzinfo | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    found = _datetime(moment, zone)
    return found.strftime(pattern) if found else f"epoch {moment:g}"


def zone_label(zone: tzinfo | None, moment: float) -> str:
    """What the zone is called at that moment: "CET", "UTC+05:30"."""
    found = _datetime(moment, zone) or _datetime(0, zone)
    name = (found and found.tzname()) or "UTC"
    return f"UTC{name}" if name[0] in "+-" else name


def age(seconds: float) -> str:
    """ "3 s ago", "12 min ago", "5 h ago", "3 days ago"; "in 3 s" for the future."""
    if not abs(seconds) < _LATEST_EPOCH:
        return "at an unknown time"
    span = int(abs(seconds))
    if span < 60:
        amount = f"{span} s"
    elif span < 3600:
        amount = f"{span // 60} min"
    elif span < 2 * 86400:
        amount = f"{span // 3600} h"
    else:
        amount = f"{span // 86400:,} days"
    return f"in {amount}" if seconds <= -1 else f"{amount} ago"


def _datetime(moment: float, zone: tzinfo | None) -> datetime | None:
    try:
        return datetime.fromtimestamp(moment, UTC).astimezone(zone)
    except (ValueError, OverflowError, OSError):
        return None


def _duration(text: str) -> float | None:
    total, place = 0.0, 0
    while place < len(text):
        found = re.compile(_AMOUNT).match(text, place)
        if not found or found[2] not in _UNITS:
            return None
        total += (1 if found[1][0] == "a" else float(found[1])) * _UNITS[found[2]]
        place = found.end()
    return total if text else None


def _absolute(text: str, now: float) -> float | None:
    """The moment, if `text` gives one that is the same in every zone."""
    if text == "now":
        return now
    if re.fullmatch(r"@?\d+(?:\.\d+)?", text):
        number = float(text.lstrip("@"))
        if len(text) == 14 and text.startswith(("19", "20")) and text.isdigit():
            return None  # YYYYMMDDhhmmss; as epoch milliseconds it would lie past the year 2500
        for _ in ("ms", "us", "ns"):
            number = number / 1000 if number >= _LATEST_EPOCH else number
        return number if number >= _EARLIEST_EPOCH or text[0] == "@" else None
    seconds = _duration(re.sub(r"^(?:now ?)?- ?| ?ago$", "", text))
    return None if seconds is None else now - seconds


def _split_zone(text: str) -> tuple[str, tzinfo | None]:
    found = re.search(_ZONE_AT_END, text)
    # The end of a bare date, "2026-03-01", looks like an offset.
    if not found or re.fullmatch(r"\d{4}(?:-\d\d?){1,2}", text):
        return text, None
    return text[: found.start()].strip(), parse_zone(found[1] or found[2])


def _on_the_calendar(text: str, now: float, zone: tzinfo | None) -> float:
    today = datetime.fromtimestamp(now, zone).date()
    if re.fullmatch(r"\d{14}", text):
        text = f"{text[:8]}t{text[8:]}"
    if found := re.match(_DAY, text):
        day = date(*(int(part) for part in found.groups() if part))
        clock = _clock(re.sub(r"^(?:t|_|,? (?:at )?)", "", text[found.end() :]))
        return datetime.combine(day, clock, zone).timestamp()
    words = [word for word in text.replace(",", " ").split() if word not in ("at", "last")]
    for word in words:
        if (back := _days_back(word, today)) is not None:
            words.remove(word)
            clock = _clock(" ".join(words))
            return datetime.combine(today - timedelta(back), clock, zone).timestamp()
    if not words or " ".join(words).isdigit():
        raise ValueError(text)
    clock = _clock(" ".join(words))
    moment = datetime.combine(today, clock, zone).timestamp()
    if moment <= now:
        return moment
    return datetime.combine(today - timedelta(1), clock, zone).timestamp()


def _days_back(word: str, today: date) -> int | None:
    for number, name in enumerate(_WEEKDAYS):
        if word in (name, name[:3]):
            return (today.weekday() - number) % 7 or 7
    return {"today": 0, "yesterday": 1}.get(word)


def _clock(text: str) -> time:
    found = re.fullmatch(_CLOCK, _NAMED_CLOCKS.get(text, text))
    if not found:
        raise ValueError(text)
    hour, minute, second = (int(part or 0) for part in found.group(1, 2, 3))
    if found[5]:
        if not 1 <= hour <= 12:
            raise ValueError(text)
        hour = hour % 12 + (12 if found[5] == "p" else 0)
    return time(hour, minute, second, int((found[4] or "")[:6].ljust(6, "0")))
