import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.undo import undo
from tests.repair.scene import OTHER_USER, action, outcomes
from tests.support.recovery import connected

ROWS = "insert into t (k, hash, body) values ('a','1',x'00ff'), ('b','2',x'01'), ('c','3',x'02');"
TABLE = "create table t (k text primary key, hash text, body blob, seen real default 1.5);" + ROWS
TRIGGER = "create table u (k); create trigger x after delete on t begin {} where k = old.k; end;"


@pytest.mark.parametrize(
    "schema",
    [
        TABLE,
        "pragma journal_mode = wal;" + TABLE,
        "create table t (k text primary key, hash, body) without rowid;" + ROWS,
        "create table t (id integer primary key, k, hash, body, n as (length(body)));" + ROWS,
        "create table t (k, hash, body, rowid default 7, odd default (cast(x'ff' as text)));"
        + ROWS,
    ],
    ids=["plain", "wal", "without-rowid", "generated", "odd-columns"],
)
def test_undo_restores_every_row_in_its_place(scene, schema):
    scene.sql(schema)
    before, inode = scene.rows("select * from t"), scene.database.stat().st_ino
    run = scene.apply(
        action(scene.drop_row("a", hash="1")),
        action(
            scene.put_blob("b", "body", b"new"), scene.put_row("b", {"hash": "2"}, {"hash": "9"})
        ),
        action(scene.put_row("c", {"k": "c"}, {"k": "z"})),
    )
    assert outcomes(run) == ["done"] * 3
    assert scene.rows("select k, hash, body from t") == [("b", "9", b"new"), ("z", "3", b"\2")]
    assert outcomes(undo(scene.target)) == ["undone"] * 3
    assert scene.rows("select * from t") == before
    assert scene.database.stat().st_ino == inode
    assert os.listdir(scene.store) == ["cache.db"]


def test_the_owner_keeps_running_and_its_newer_rows_stay(scene):
    scene.sql("pragma journal_mode = wal;" + TABLE)
    with connected(scene.database) as owner:
        owner.execute("update t set hash = 'own' where k = 'c'")
        run = scene.apply(
            action(scene.drop_row("a")),
            action(scene.put_row("b", {"hash": "2"}, {"hash": "9"})),
            action(scene.put_blob("c", "body", b"new"), scene.drop_row("c", hash="3")),
        )
        assert outcomes(run) == ["done", "done", "skipped"]
        owner.execute("insert into t (k, hash) values ('a', 'again')")
        owner.execute("update t set seen = 99 where k = 'b'")
        assert outcomes(undo(scene.target)) == ["left", "undone", "skipped"]
        assert owner.execute("select * from t order by k") == [
            ("a", "again", None, 1.5), ("b", "2", b"\1", 99), ("c", "own", b"\2", 1.5),
        ]  # fmt: skip


def test_a_row_returns_even_when_its_rowid_was_reused(scene):
    scene.sql(TABLE)
    scene.apply(action(scene.drop_row("c")))
    scene.sql("insert into t (k) values ('new')")
    assert outcomes(undo(scene.target)) == ["undone"]
    assert scene.rows("select k from t order by rowid") == [("a",), ("b",), ("new",), ("c",)]


@pytest.mark.parametrize(
    "harm",
    [
        "create table u (k references t on delete cascade);",
        "create table u (k references t on delete set null);",
        "create table u (k references t);",
        TRIGGER.format("delete from u"),
        TRIGGER.format("update u set k = 0"),
    ],
    ids=["cascade", "set-null", "orphan", "deleting-trigger", "wiping-trigger"],
)
def test_no_other_row_is_destroyed(scene, harm):
    scene.sql(TABLE + harm + "insert into u values ('a');")
    run = scene.apply(action(scene.drop_row("a")), action(scene.drop_row("b")))
    assert outcomes(run) == ["failed", "done"]
    assert scene.rows("select k from u") == [("a",)]
    assert scene.rows("select k from t") == [("a",), ("c",)]


def test_a_schema_that_replaces_on_conflict_loses_no_row(scene):
    scene.sql("create table t (k, hash unique on conflict replace, body);" + ROWS)
    assert outcomes(scene.apply(action(scene.put_row("a", {}, {"hash": "2"})))) == ["failed"]
    assert len(scene.rows()) == 3


def test_triggers_that_keep_a_tally_are_no_obstacle(scene):
    scene.sql(
        TABLE
        + """create table tally (n); insert into tally values (3);
        create trigger less after delete on t begin update tally set n = n - 1; end;
        create trigger more after insert on t begin update tally set n = n + 1; end;"""
    )
    assert outcomes(scene.apply(action(scene.drop_row("a")))) == ["done"]
    assert scene.rows("select n from tally") == [(2,)]
    assert outcomes(undo(scene.target)) == ["undone"]
    assert scene.rows("select n from tally") == [(3,)]


def test_a_key_that_names_two_rows_changes_neither(scene):
    scene.sql("create table t (k, hash, body);" + ROWS + ROWS)
    assert outcomes(scene.apply(action(scene.drop_row("a")))) == ["failed"]
    assert len(scene.rows()) == 6


def test_a_locked_database_fails_with_a_sentence(scene, monkeypatch):
    monkeypatch.setattr("inspector.repair.execute.sqlite_table.BUSY_SECONDS", 0.01)
    scene.sql(TABLE)
    with closing(sqlite3.connect(scene.database, isolation_level=None)) as owner:
        owner.execute("begin immediate")
        run = scene.apply(action(scene.drop_row("a")))
    assert outcomes(run) == ["failed"]
    assert "locked" in run.results[0].detail


def test_blobs_stay_out_of_the_journal(scene):
    scene.sql(TABLE + "update t set body = zeroblob(300000);")
    run = scene.apply(
        action(scene.put_blob("a", "body", bytes(200_000))), action(scene.drop_row("b"))
    )
    assert run.quarantine_bytes > 600_000
    assert Path(scene.target.state, "runs/1/journal.jsonl").stat().st_size < 5_000


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_root_makes_no_file_that_would_lock_the_owner_out(scene, as_root, monkeypatch, mode):
    scene.sql(f"pragma journal_mode = {mode};" + TABLE)
    os.chown(scene.database, OTHER_USER, OTHER_USER)
    owners, announce = {}, ActiveRun.announce

    def look(*arguments):
        owners.update({path.name: path.stat().st_uid for path in scene.store.iterdir()})
        announce(*arguments)

    monkeypatch.setattr(ActiveRun, "announce", look)
    scene.apply(action(scene.drop_row("a")))
    assert len(owners) > 1
    assert set(owners.values()) == {OTHER_USER}
