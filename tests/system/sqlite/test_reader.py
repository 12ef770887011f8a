import os
import sqlite3
from contextlib import closing

from inspector.system.sqlite.reader import DatabaseReader
from tests.support.recovery import sql


def test_a_read_that_an_owner_wrote_under_is_made_again(tmp_path):
    path = tmp_path / "quiet.db"
    sql(path, "create table t as select 'old' as v")
    os.utime(path, (0, 0))
    seen = []

    def query(connection: sqlite3.Connection):
        seen.extend(connection.execute("select v from t"))
        if len(seen) == 1:
            sql(path, "update t set v = 'new'")
        return seen[-1]

    with closing(DatabaseReader(str(path))) as reader:
        assert reader.read(query) == ("new",)
    assert seen == [("old",), ("new",)]
