import os
import shutil
import subprocess
from pathlib import Path

import pytest

from inspector.content.hashing import new_hasher
from inspector.model.step import DropRecord, Edit, PutRecord
from inspector.stores.base import StoreOptions
from inspector.stores.manifest import ManifestStore


class Tree:
    """A folder of files, each of which holds its own name, and the store over it."""

    def __init__(self, root: Path):
        self.root = root

    def put(self, name, content=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = name if content is None else content
        path.write_bytes(os.fsencode(content))
        return path

    def hash(self, name, algorithm="sha256"):
        """The hash of the file called `name`, which is made if it is not there."""
        path = self.root / name
        hasher = new_hasher(algorithm)
        hasher.update((path if path.exists() else self.put(name)).read_bytes())
        return hasher.hexdigest()

    def lines(self, *names):
        return "".join(f"{self.hash(name)}  {name}\n" for name in names)

    def run(self, command, *names):
        words = command.split()
        if not shutil.which(words[0]):
            pytest.skip(f"{words[0]} is not installed")
        return subprocess.run(
            [*words, *names], cwd=self.root, capture_output=True, check=True
        ).stdout

    def open(self, name="", **options):
        return ManifestStore(str(self.root / name), StoreOptions(**options))

    def entries(self, name="", **options):
        return list(self.open(name, **options).entries())

    def verified(self, entries, algorithm="sha256"):
        """The names of the entries' files, having checked that each has its recorded hash."""
        assert [entry.flaw for entry in entries if entry.flaw] == []
        for entry in entries:
            assert entry.recorded.hex == self.hash(
                entry.path, entry.recorded.algorithm or algorithm
            )
        return sorted(os.path.relpath(entry.path, self.root) for entry in entries)

    @staticmethod
    def edits(steps):
        records = [step for step in steps if isinstance(step, DropRecord | PutRecord)]
        return records[0].book, [Edit.of(step) for step in records]


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return Tree(tmp_path / "tree")
