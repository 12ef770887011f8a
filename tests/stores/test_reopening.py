"""What a store inferred from its files is handed to its successor, and to no other store."""

import hashlib

import pytest

from inspector.model.entry import Family
from inspector.stores.base import StoreOptions
from inspector.stores.detect import open_store
from tests.support.scenes import payload, put, put_json, sha256

AS_CONTENT = StoreOptions(family=Family.CONTENT)
DATA = {name: payload(name) for name in ("a", "b", "c")}


def index_with_blobs(folder):
    records = {f"https://example.invalid/{name}": sha256(data) for name, data in DATA.items()}
    put_json(folder / "index.json", {url: {"sha256": hex_} for url, hex_ in records.items()})
    return {folder / "objects" / sha256(data): data for data in DATA.values()}


def files_with_metadata(folder):
    for name, data in DATA.items():
        put_json(folder / f"{name}.meta", {"md5": hashlib.md5(data).hexdigest()})
    return {folder / f"{name}.bin": data for name, data in DATA.items()}


def paths_in(store):
    return {entry.path for entry in store.entries()} - {None}


@pytest.mark.parametrize("stage", [index_with_blobs, files_with_metadata])
def test_losing_every_file_does_not_lose_their_place(tmp_path, stage):
    folder = tmp_path / "cache"
    files = stage(folder)
    for path, data in files.items():
        put(path, data)
    store = open_store(str(folder), StoreOptions())
    for path in files:
        path.unlink()

    for _ in range(2):
        store = open_store(str(folder), AS_CONTENT, store.kind, store)
        assert paths_in(store) == set(map(str, files))
    assert not paths_in(open_store(str(folder), AS_CONTENT, store.kind))
