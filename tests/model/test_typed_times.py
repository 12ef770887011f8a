import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model import typed_times
from inspector.model.errors import UsageError

NOW = datetime(2026, 3, 1, 2, 14, tzinfo=UTC).timestamp()  # a Sunday, 03:14 in Berlin
BERLIN = typed_times.parse_zone("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "utc", "zoned"),
    [
        ("now", "2026-03-01T02:14:00Z", True),
        ("2h ago", "2026-03-01T00:14:00Z", True),
        ("-2h", "2026-03-01T00:14:00Z", True),
        ("an hour ago", "2026-03-01T01:14:00Z", True),
        (" 90  Minutes ago", "2026-03-01T00:44:00Z", True),
        ("1h30m ago", "2026-03-01T00:44:00Z", True),
        ("yesterday 14:00", "2026-02-28T13:00:00Z", False),
        ("2:30pm yesterday", "2026-02-28T13:30:00Z", False),
        ("yesterday at noon UTC", "2026-02-28T12:00:00Z", True),
        ("yesterday", "2026-02-27T23:00:00Z", False),
        ("today 2pm", "2026-03-01T13:00:00Z", False),
        ("today 12am", "2026-02-28T23:00:00Z", False),
        ("friday 9:00", "2026-02-27T08:00:00Z", False),
        ("friday 9", "2026-02-27T08:00:00Z", False),
        ("yesterday 1400", "2026-02-28T13:00:00Z", False),
        ("9:00 mon", "2026-02-23T08:00:00Z", False),
        ("2026-02-12 noon", "2026-02-12T11:00:00Z", False),
        ("noon", "2026-02-28T11:00:00Z", False),
        ("March 1, 2026 2am", "2026-03-01T01:00:00Z", False),
        ("200d ago", "2025-08-13T02:14:00Z", True),
        ("2025/7/1 2pm", "2025-07-01T12:00:00Z", False),
        ("03:00", "2026-03-01T02:00:00Z", False),
        ("14:00", "2026-02-28T13:00:00Z", False),
        ("2026-03-01", "2026-02-28T23:00:00Z", False),
        ("2026-07-01 12:00", "2026-07-01T10:00:00Z", False),
        ("2026-03-01T02:14:00Z", "2026-03-01T02:14:00Z", True),
        ("2026-03-01T02:14:00.123456789-05:00", "2026-03-01T07:14:00Z", True),
        ("2026-03-01 02:14:00,5 +0530", "2026-02-28T20:44:00Z", True),
        ("2026-03-01 02:14 Asia/Tokyo", "2026-02-28T17:14:00Z", True),
        ("20260301T021400Z", "2026-03-01T02:14:00Z", True),
        ("20260301031400", "2026-03-01T02:14:00Z", False),
        ("20260301", "2026-02-28T23:00:00Z", False),
        ("1772331240", "2026-03-01T02:14:00Z", True),
        ("1772331240000", "2026-03-01T02:14:00Z", True),
    ],
)
def test_times_are_read_as_people_type_them(text, utc, zoned):
    assert typed_times.iso_utc(typed_times.parse_when(text, now=NOW, zone=BERLIN)) == utc
    assert typed_times.names_zone(text) is zoned


@pytest.mark.parametrize(
    "text", ["", "soon", "14", "2026", "25:00", "13pm", "01/02/2026", "2026-02-30", "9" * 400]
)
def test_an_unclear_time_is_refused_with_examples(text):
    with pytest.raises(UsageError, match="2h ago"):
        typed_times.parse_when(text, now=NOW, zone=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "yesterday 25:00",
        "2026/13/01",
        "1 march",
        "may",
        "14.30",
        "1.2.3",
        "14:00 IST",
        "in 2 hours",
    ],
)
def test_what_dateparser_would_guess_at_is_refused(text):
    with pytest.raises(UsageError, match="2h ago"):
        typed_times.parse_when(text, now=NOW, zone=UTC)


@pytest.mark.parametrize("text", ["01/02/2024", "1.2.2024 14:00", "01-02-24", "1-2-1999 9:00"])
def test_an_ambiguous_date_is_refused_with_the_cause(text):
    with pytest.raises(UsageError, match="day and month could be in either order"):
        typed_times.parse_when(text, now=NOW, zone=UTC)


@pytest.mark.parametrize("text", ["2h ago", "1772331240", "2026-03-01T02:14:00Z", "2026-03-01"])
def test_a_time_that_a_script_would_pass_needs_no_dateparser(text, monkeypatch):
    monkeypatch.setitem(sys.modules, "dateparser", None)
    assert typed_times.parse_when(text, now=NOW, zone=UTC)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("5m", 300), ("1.5 hours", 5400), ("1d 2h", 93600)]
)
def test_durations(text, seconds):
    assert typed_times.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-5m", "5 parsecs", "nan", "9" * 400])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(UsageError, match="duration"):
        typed_times.parse_duration(text)


@pytest.mark.parametrize(
    ("text", "clock", "label"),
    [("utc", "02:14", "UTC"), ("+05:30", "07:44", "UTC+05:30"), ("europe/berlin", "03:14", "CET")],
)
def test_zones(text, clock, label):
    zone = typed_times.parse_zone(text)
    assert (typed_times.local_time(NOW, zone, "%H:%M"), typed_times.zone_label(zone, NOW)) == (
        clock,
        label,
    )


@pytest.mark.parametrize("text", ["", "Mars/Olympus", "+25:00", "Europe", "../x"])
def test_an_unknown_zone_is_refused(text):
    with pytest.raises(UsageError, match="Europe/Berlin"):
        typed_times.parse_zone(text)


def test_ages():
    ages = [typed_times.age(seconds) for seconds in (3.9, 720, 18000, 260000, -30)]
    assert ages == ["3 s ago", "12 min ago", "5 h ago", "3 days ago", "in 30 s"]


@given(st.floats(), st.sampled_from([None, UTC, BERLIN]))
def test_no_moment_is_too_absurd_to_show(moment, zone):
    assert datetime.fromisoformat(typed_times.iso_utc(moment)).tzinfo == UTC
    assert typed_times.local_time(moment, zone)
    assert typed_times.zone_label(zone, moment)
    assert typed_times.age(moment)
