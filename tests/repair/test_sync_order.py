"""A kill cannot show a missing sync, so these tests follow the calls themselves."""

import os
import stat

from inspector.repair.undo import undo
from inspector.system import durable, path_at
from tests.repair.scene import action, outcomes


class Disk:
    """Knows what a power cut would lose, and objects whenever the store changes too early."""

    def __init__(self, scene, monkeypatch):
        self.store = str(scene.store)
        self.unsynced = {}  # by device and inode: the path at the time of the write
        self.last_line, self.syncs, self.changes, self.complaints = b"", 0, 0, []
        self._follow(monkeypatch, os, "write", self.wrote)
        self._follow(monkeypatch, os, "fsync", self.synced)
        self._follow(monkeypatch, durable, "_sync_filesystem", self.synced_all)
        self._follow(monkeypatch, os, "rename", self.renamed)
        self._follow(monkeypatch, os, "unlink", self.unlinked)
        self._follow(monkeypatch, path_at, "_renameat2", self.exchanged)

    def _follow(self, monkeypatch, module, name, note):
        real = getattr(module, name)

        def followed(*arguments, **options):
            result = real(*arguments, **options)
            note(*arguments, **options)
            return result

        monkeypatch.setattr(module, name, followed)

    def dirty(self, descriptor):
        status, path = os.fstat(descriptor), os.readlink(f"/proc/self/fd/{descriptor}")
        self.unsynced[status.st_dev, status.st_ino] = (path, stat.S_ISDIR(status.st_mode))
        return path

    def object_to(self, moment, matters):
        self.complaints += [(moment, *what) for what in self.unsynced.values() if matters(*what)]

    def wrote(self, descriptor, data):
        if self.dirty(descriptor).endswith("journal.jsonl"):
            self.last_line = bytes(data)
            if b'"announced"' in self.last_line or b'"settled"' in self.last_line:
                self.object_to(
                    self.last_line[:20],
                    lambda path, _: path.startswith(self.store) or "/held" in path,
                )

    def synced(self, descriptor):
        status = os.fstat(descriptor)
        self.unsynced.pop((status.st_dev, status.st_ino), None)
        self.syncs += 1

    def synced_all(self, descriptor):
        device = os.fstat(descriptor).st_dev
        self.unsynced = {key: what for key, what in self.unsynced.items() if key[0] != device}
        self.syncs += 1

    def exchanged(self, source, target, _):
        self.renamed(source.name, target.name, src_dir_fd=source.folder, dst_dir_fd=target.folder)

    def renamed(self, source, target, src_dir_fd=None, dst_dir_fd=None):
        if src_dir_fd is None:
            return
        folders = [os.readlink(f"/proc/self/fd/{folder}") for folder in (src_dir_fd, dst_dir_fd)]
        if any(folder.startswith(self.store) for folder in folders):
            self.changes += 1
            assert b'"announced"' in self.last_line
            self.object_to(
                "rename", lambda path, is_folder: not is_folder and "incoming" not in path
            )
            if source.endswith(".tmp") or target.endswith(".tmp"):
                self.object_to("copied rename", lambda path, _: path.endswith("/held"))
        else:
            moved = os.stat(target, dir_fd=dst_dir_fd)
            if what := self.unsynced.get((moved.st_dev, moved.st_ino)):
                self.unsynced[moved.st_dev, moved.st_ino] = (f"{folders[1]}/{target}", what[1])
        self.dirty(src_dir_fd), self.dirty(dst_dir_fd)

    def unlinked(self, name, dir_fd=None):
        if str(name).endswith(".tmp"):
            self.object_to("delete", lambda path, _: "/held" in path)


def test_nothing_changes_before_its_announcement_and_its_bytes_are_durable(any_scene, monkeypatch):
    s = any_scene
    s.list_files(a=b"a", b=b"b", c=b"c")
    s.sql("create table t (k); insert into t values ('a');")
    actions = (
        action(s.drop("a"), s.take("a")),
        action(s.put("b", b"B"), s.put("new/file", b"N")),
        action(s.drop_row("a")),
    )
    disk = Disk(s, monkeypatch)
    assert outcomes(s.apply(*actions)) == ["done"] * 3
    assert outcomes(undo(s.target)) == ["undone"] * 3
    assert disk.changes == 10
    assert disk.complaints == []
    assert not [path for path, _ in disk.unsynced.values() if "journal" in path]


def test_many_actions_share_their_syncs_and_rewrites(scene, monkeypatch):
    monkeypatch.setattr("inspector.repair.execute.actions.CHUNK_ACTIONS", 75)
    monkeypatch.setattr("inspector.repair.execute.actions.CHUNK_SECONDS", 600)
    scene.list_files(**{f"file{n}": b"%d" % n for n in range(150)})
    store, entries = scene.entries()
    actions = [
        action(scene.put(key, b"new"), store.steps_to_evict(entry)[0], guards=[entry.path])
        for key, entry in entries.items()
    ]
    syncs = []
    for module, name in ((os, "fsync"), (durable, "_sync_filesystem")):
        monkeypatch.setattr(module, name, syncs.append)
    run = scene.apply(*actions)
    assert set(outcomes(run)) == {"done"}
    assert len(syncs) < 50
    assert len([name for name in os.listdir(f"{run.quarantine}/held") if "SUMS" in name]) <= 2
