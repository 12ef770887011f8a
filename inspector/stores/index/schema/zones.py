"""Settles the zone of the times that name none."""

from __future__ import annotations

import re
from datetime import UTC, tzinfo

from inspector.model.times import lacks_zone, parse_time
from inspector.stores.index.schema.fields import Field
from inspector.stores.index.schema.layout import Layout

_NOW = re.compile(r"(?is)(?!.*localtime).*(?:current_timestamp|datetime\s*\(\s*\)|['\"]now['\"])")
_AS_SQLITE_WRITES = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{3})?")


def zone_of(times: Field, layout: Layout, asked: tzinfo | None) -> tzinfo | None:
    """The zone in which to read the field. None stands for the local zone."""
    if asked or len(times.route) > 1 or not times.names:
        return asked
    default = dict(layout.defaults).get(times.names[0], "")
    if not _NOW.match(default):
        return None
    # An owner that fills the column itself, by its own clock, spells the time in its own way.
    by_sqlite = times.mostly(lambda value: _AS_SQLITE_WRITES.fullmatch(str(value)))
    return UTC if by_sqlite or not times.values or "strftime" in default.lower() else None


def notes_on(
    times: Field, zone: tzinfo | None, asked: tzinfo | None, day_first: bool | None
) -> list[str]:
    notes = []
    if any(map(lacks_zone, times.values)):
        why = ", as SQLite writes that column's default" if zone and not asked else ""
        notes.append(
            f"The times in {times.label} name no zone, and are read as "
            f"{zone or 'local time'}{why}; --tz changes that."
        )
    for value in times.values:
        is_time = parse_time(value, day_first=True) is not None
        if is_time and parse_time(value, day_first=day_first) is None:
            notes.append(
                f"Dates in {times.label} such as {value} are ambiguous, day first or month "
                "first, and are not used."
            )
            break
    return notes
