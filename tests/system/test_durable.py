import errno
import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import inspector
from inspector.cache.index import opened
from inspector.repair.execute.sqlite_table import writing
from inspector.system import durable
from inspector.system.locks import may_have_writer


def sync_files(folder, number, monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("file"))
    monkeypatch.setattr(durable, "_sync_filesystem", lambda _: calls.append("filesystem"))
    batch = durable.SyncBatch()
    for name in [*range(number)] * 2:
        with open(folder / str(name), "wb") as file:
            batch.add(file.fileno())
    batch.flush()
    return calls


def test_a_few_files_are_synced_once_each_and_many_by_their_filesystem(tmp_path, monkeypatch):
    assert sync_files(tmp_path, 3, monkeypatch) == ["file"] * 3
    assert sync_files(tmp_path, 100, monkeypatch) == ["filesystem"]


def test_a_file_that_waits_for_its_sync_does_not_look_open_for_writing(tmp_path):
    batch = durable.SyncBatch()
    with open(tmp_path / "file", "wb") as writer, open(tmp_path / "file", "rb") as reader:
        batch.add(writer.fileno())
        assert may_have_writer(reader.fileno())
        writer.close()
        assert not may_have_writer(reader.fileno())
    batch.flush()


def refusing(code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    return refuse


@pytest.fixture
def as_on_macos(monkeypatch):
    """The calls that are made where F_FULLFSYNC exists."""
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    return calls


def test_a_sync_is_full_where_it_can_be(tmp_path, as_on_macos, monkeypatch):
    durable.sync_folder(str(tmp_path))
    monkeypatch.setattr(fcntl, "fcntl", refusing(errno.ENOTSUP))
    durable.sync_folder(str(tmp_path))
    assert as_on_macos == [51, "fsync"]


def test_a_full_sync_that_fails_is_not_covered_up(tmp_path, as_on_macos, monkeypatch):
    monkeypatch.setattr(fcntl, "fcntl", refusing(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        durable.sync_folder(str(tmp_path))


def test_only_a_folder_may_go_without_its_sync(tmp_path, monkeypatch):
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    monkeypatch.setattr(os, "fsync", refusing(errno.EINVAL))
    durable.sync_folder(str(tmp_path))
    with open(tmp_path / "file", "wb") as file, pytest.raises(OSError, match="Invalid"):
        durable.sync(file.fileno())


def test_no_other_module_syncs_by_itself():
    sources = Path(inspector.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "os.fsync" in path.read_text()] == ["durable.py"]


def test_sqlite_is_asked_for_full_syncs(tmp_path):
    with closing(sqlite3.connect(tmp_path / "owner.db")) as database:
        database.execute("create table t (k)")
    with writing(str(tmp_path / "owner.db")) as owners, opened(f"{tmp_path}/cache", None) as ours:
        for database in (owners, ours.database):
            assert database.execute("pragma fullfsync").fetchone() == (1,)
