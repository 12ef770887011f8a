import os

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
