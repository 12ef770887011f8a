import time
from datetime import timedelta, timezone

import pytest

from tests.stores.index.support import WHEN, by_key, opened, sha, write_database

AS_SQLITE = "2026-03-01 02:14:00"
LOCAL = WHEN - 9 * 3600


@pytest.fixture(autouse=True)
def _nine_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def table(tmp_path, default, value=AS_SQLITE):
    columns = f"files (path, sha256, mtime, cached_at default {default})"
    return write_database(tmp_path / "c.db", columns, [("a.tar", sha(b"a"), AS_SQLITE, value)])


@pytest.mark.parametrize(
    ("default", "value", "meant"),
    [
        ("CURRENT_TIMESTAMP", AS_SQLITE, WHEN),
        ("(datetime('now'))", AS_SQLITE, WHEN),
        ("(strftime('%Y-%m-%dT%H:%M:%f', 'now'))", "2026-03-01T02:14:00.000", WHEN),
        ("(datetime('now', 'localtime'))", AS_SQLITE, LOCAL),
        ("current_timestamp", "2026-03-01T02:14:00.000000", LOCAL),
        ("NULL", AS_SQLITE, LOCAL),
    ],
)
def test_a_column_that_sqlite_fills_holds_utc(tmp_path, default, value, meant):
    store = opened(table(tmp_path, default, value))
    entry = by_key(store)["a.tar"]
    assert (entry.written_at, entry.object_mtime) == (meant, LOCAL)
    assert any("read as UTC" in note for note in store.info.notes) == (meant == WHEN)


def test_a_zone_that_is_given_wins(tmp_path):
    store = opened(table(tmp_path, "CURRENT_TIMESTAMP"), zone=timezone(timedelta(hours=1)))
    assert by_key(store)["a.tar"].written_at == WHEN - 3600
