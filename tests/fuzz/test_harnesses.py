"""The harnesses stay runnable without atheris, and their seeds keep every promise."""

import pytest

from inspector.stores.base import StoreOptions
from inspector.stores.index import IndexStore
from inspector.stores.manifest import ManifestStore
from tests.fuzz import formats, index, manifest, typed


@pytest.mark.parametrize("harness", [formats, index, manifest, typed], ids=lambda h: h.__name__)
def test_the_seeds_break_no_promise(harness, tmp_path):
    for seed in harness.seeds():
        harness.exercise(seed, tmp_path)


@pytest.mark.parametrize(("harness", "kind"), [(index, IndexStore), (manifest, ManifestStore)])
def test_the_seeds_are_stores_with_records(harness, kind, tmp_path):
    for seed in harness.seeds():
        (tmp_path / "list").write_bytes(seed)
        entries = kind(str(tmp_path / "list"), StoreOptions()).entries()
        assert any(entry.recorded for entry in entries), seed
