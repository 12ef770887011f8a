"""The four commands that write, each staged again and again and then held to account.

`is_done` says whether all that the command promises is so. `recover` requires that nothing is
torn, and that the commands which a person would run next put everything right.
"""

import os
import shutil
from pathlib import Path

from tests.cache.writers import DATA, OTHER, files, hash_of, held, sql
from tests.safety.processes import run
from tests.safety.scene import temporary_files
from tests.safety.test_crash_matrix import CASES, COMMANDS, Trial
from tests.support.http_origin import ScriptedOrigin
from tests.support.origins import close_origins

CELLS = [
    *((command, case) for command in COMMANDS for case in CASES),
    ("purge", "text-refetch"),
    ("purge", "text-refetch-copying"),
    ("fetch", "new-cache"),
    ("fetch", "used-cache"),
]


def trial_of(request, command, case):
    kind = {"purge": PurgeTrial, "fetch": FetchTrial}.get(command, RepairTrial)
    return kind(request, case, command)


class RepairTrial(Trial):
    """The crash matrix's trial of `repair` or `undo`, which here may also end by itself."""

    def move(self, folder, state):
        self.folder, self.state, self.kept[0] = folder, state, state
        os.environ["CACHE_INSPECTOR_STATE"] = str(state)
        self.cli = run

    @property
    def folders(self):
        return [self.folder, *self.kept]

    def reopen(self):
        """If its last checkpoint fails, SQLite keeps the rows in the WAL until it is reopened."""
        if self.form == "blobs" and self._last_ending() != "killed":
            self.scene.sql("SELECT 1 FROM cache")

    def is_done(self):
        if self.command == "repair":
            return self._last_ending() == "finished" and self.scene.entries() == self.new
        return self._last_ending() == "undone" and self.scene.exactly() == self.exactly_old

    def recover(self, *, by_resume):
        self.kept += set(self.folder.glob(".cache-inspector-quarantine-*")) - set(self.kept)
        for path in self.state.glob("stores/*/windows.json.*.new"):
            os.utime(path, (0, 0))  # for a minute it is taken for another check's
        ended = self._last_ending() == {"repair": "finished", "undo": "undone"}[self.command]
        if ended and not self.is_done():  # it reported that some entries failed
            self._require_old_or_new()
            self.cli(*self.undo, exits=None)  # if all did, there is nothing to undo
            assert self.scene.exactly() == self.exactly_old
            assert temporary_files(self.scene.store, *self.kept) == []
        else:
            self.account(by_resume=by_resume)


class PurgeTrial(RepairTrial):
    def stage(self):
        super().stage()
        self.purge = ("purge", self.scene.index, "--yes")
        return self.purge

    def _state(self):
        return self.cli("history", self.scene.index, "--format", "json").json["runs"][0]["state"]

    def _left(self):
        """Whatever only a purge removes."""
        places = ("stores/*/quarantine/*", "stores/*/runs/1/*", "*quarantine-*")
        folders = (self.folder, *self.kept)
        paths = (path for top in folders for place in places for path in Path(top).glob(place))
        return [path for path in paths if path.name != "journal.jsonl"]

    def is_done(self):
        return self._state() == "purged" and not self._left()

    def recover(self, *, by_resume):
        assert self.scene.entries() == self.new
        if self._state() == "purged":
            assert "was purged" in self.cli("undo", self.scene.index, 1, "--yes", exits=2).err
        else:
            self.cli(*self.undo)
            assert self.scene.exactly() == self.exactly_old
        self.cli(*self.purge)
        assert self.is_done(), self._left()


class FetchTrial:
    def __init__(self, request, case, command):
        self.cli, self.used = request.getfixturevalue("cli"), case == "used-cache"
        self.folder = request.getfixturevalue("tmp_path") / "trial"
        self.origin = ScriptedOrigin({"new": DATA, "old": OTHER, "third": b"third"})
        request.addfinalizer(self.origin.stop)
        request.addfinalizer(close_origins)
        self.cli(*self._fetch("third"))  # so that each child finds the modules imported

    def move(self, folder, state):
        self.folder, self.cli = folder, run

    @property
    def folders(self):
        return [self.folder]

    @property
    def root(self):
        return self.folder / "caches/cache"

    def _fetch(self, name):
        expected = hash_of(self.origin.objects[name])
        return "fetch", self.root, self.origin.url_of(name), "--expect", expected

    def stage(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.output = self.folder / "work/output"
        self.output.parent.mkdir(parents=True)
        self.output.write_bytes(OTHER)
        if self.used:
            self.cli(*self._fetch("old"))
        return (*self._fetch("new"), "--output", self.output)

    def reopen(self):
        """Each look at the cache does."""

    def _held(self):
        """Raises unless the index is whole, and each entry has its bytes."""
        if not (self.root / "verified-cache.db").exists():
            return []
        assert sql(self.root, "PRAGMA integrity_check") == [{"integrity_check": "ok"}]
        made = sql(self.root, "SELECT 1 FROM sqlite_master")
        return [row["bytes"] for row in held(self.root)] if made else []

    def is_done(self):
        return self.output.read_bytes() == DATA and DATA in self._held()

    def recover(self, *, by_resume):
        assert self.output.read_bytes() in (OTHER, DATA)
        earlier = [OTHER] * self.used
        assert self._held() in (earlier, [*earlier, DATA])
        self.cli(*self._fetch("third"))
        assert (files(self.root, "tmp"), len(files(self.root, "objects"))) == (
            [],
            len(self._held()),
        )
        self.cli(*self._fetch("new"), "--output", self.output)
        assert self.is_done()
