from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from inspector.model.times import day_comes_first, lacks_zone, parse_time

WHEN = 1772331240
TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize(
    "value",
    [
        WHEN, WHEN + 0.0, WHEN * 10**3, WHEN * 10**6, WHEN * 10**9, str(WHEN), f"{WHEN}000",
        "1,772,331,240", 2461100.5 + 134 / 1440, "2026-03-01T02:14:00Z",
        "2026-03-01T02:14:00.000000001Z", "2026-03-01 03:14:00+01:00", "20260301T021400Z",
        "2026-03-01 02:14:00 UTC", "2026-03-01 03:14:00 +0100 CET", "2026-03-01t02:14:00z",
        "Sun, 01 Mar 2026 02:14:00 GMT", "Sunday, 01-Mar-26 02:14:00 GMT",
        "Sun Mar 01 2026 03:14:00 GMT+0100 (Central European Standard Time)",
        "Sun Mar 01 2026 03:14 GMT+0100", "Sun, 01 Mar 2026 02:14:00 -0000",
        "Sat, 28 Feb 2026 21:14:00 EST", "Sun 01 Mar 2026 02:14:00 AM UTC",
        "1 Mar 2026 03.14.00 +01:00",
    ],
)  # fmt: skip
def test_an_absolute_time_ignores_the_zone(value):
    assert parse_time(value, TOKYO) == pytest.approx(WHEN, abs=0.001, rel=0)
    assert not lacks_zone(value)


@pytest.mark.parametrize(
    "value",
    ["2026-03-01 11:14:00", "20260301111400", "01.03.2026 11:14", "2026/3/1 11:14 AM",
     "Sun Mar  1 11:14:00 2026", 46082 + 674 / 1440],
)  # fmt: skip
def test_a_time_with_no_zone_takes_the_one_given(value):
    assert parse_time(value, TOKYO) == WHEN
    assert lacks_zone(value)


@pytest.mark.parametrize(
    "value",
    [None, True, 0, -1, "", "soon", float("nan"), float("inf"), 10**400, "2026-13-45", [1],
     "0001-01-01T00:00:00Z", "1.77233E+12", "9" * 5000, "March 2026", "Mar 1 02:14:00", "may",
     "02:14", "v1.2", "3 and 1981", "Oct 45 22:26", "backup 1 May 2026", "01-Mar-2026.tar",
     f"1 Mar 2026 {'9' * 40}h"],
)  # fmt: skip
def test_what_is_no_time_gives_none(value):
    assert parse_time(value) is None


def test_the_order_of_day_and_month_is_never_guessed():
    assert parse_time("01/03/2026 02:14", UTC) is None
    assert day_comes_first(["01/03/2026 02:14"]) is None
    order = day_comes_first(["01/03/2026 02:14", "28/02/2026 09:00"])
    assert parse_time("01/03/2026 02:14", UTC, day_first=order) == WHEN


def test_a_year_of_two_digits_is_read_as_posix_says():
    assert parse_time("Thursday, 01-Jan-70 00:00:01 GMT") == 1


@pytest.mark.parametrize("zone", ["GMT", "+0000", "+0530", "-0800", "GMT-0330"])
@pytest.mark.parametrize("day", ["Sun, 01 Mar 2026", "Sun Mar 01 2026", "1 March 1999"])
def test_a_date_in_words_is_the_same_with_and_without_seconds(day, zone):
    without_seconds = parse_time(f"{day} 02:14 {zone}")
    assert without_seconds
    assert parse_time(f"{day} 02:14:00 {zone}") == without_seconds
