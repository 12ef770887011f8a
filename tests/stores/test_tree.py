"""What `TreeStore` does for a store that only declares its layout."""

import os

import pytest

from inspector.model.entry import Trait
from inspector.model.errors import NotThisKindError
from inspector.stores.base import WHOLE_STORE, StoreOptions
from inspector.stores.common.tree import TreeStore
from inspector.stores.common.walk import walk
from tests.support.scenes import put, sha256

HASH = sha256(b"a")
BLOB = f"blobs/{HASH[:2]}/{HASH[2:]}"


class Nested(TreeStore):
    kind, markers, folders = "nested", ("MARK|mark",), ("blobs",)
    files = r"blobs/(?P<fan>..)/(?P<hex>[0-9a-f]{62})"
    temporary, resumable = r"blobs/../.+\.(?:tmp|part)", r".+\.part"
    shared_records, companions = "index", (".meta", ".absent")


class Sharded(Nested):
    parts = "blobs/.."


@pytest.fixture(params=[Nested, Sharded])
def store(request, tmp_path):
    for name in (
        "mark",
        "index",
        BLOB,
        f"{BLOB}.meta",
        "blobs/00/x.tmp",
        "blobs/00/y.part",
        "z.tmp",
    ):
        put(tmp_path / name, b"a")
    return request.param(str(tmp_path), StoreOptions())


def test_the_declaration_is_enough_to_list_and_to_evict(store):
    entries = {entry.key: entry for entry in store.entries()}

    assert {key: entry.traits for key, entry in entries.items()} == {
        BLOB: 0,
        "blobs/00/x.tmp": Trait.TEMPORARY,
        "blobs/00/y.part": Trait.TEMPORARY | Trait.RESUMABLE,
    }
    assert entries[BLOB].recorded.hex == HASH
    evicted = [step.path for step in store.steps_to_evict(entries[BLOB])]
    assert evicted == [f"{store.path}/{BLOB}", f"{store.path}/{BLOB}.meta"]


def test_a_change_rereads_only_what_it_can_affect(store):
    def touched(name):
        return store.part_touched_by(os.path.normpath(f"{store.path}/{name}"))

    for entry in store.entries():
        assert touched(entry.key) == entry.part == os.path.dirname(entry.key)
        assert entry in store.entries_of(entry.part)
    assert {touched(name) for name in (".", "index", "blobs")} == {WHOLE_STORE}
    assert {touched(name) for name in ("mark", "z.tmp", "gone", "../blobs")} == {None}
    assert touched("blobs/ff") in ("blobs/ff", WHOLE_STORE)


def test_a_folder_is_read_again_without_the_folders_below_it(tmp_path):
    class Deep(TreeStore):
        kind, files = "deep", ".+"

    for name in ("a/file", "a/b/file"):
        put(tmp_path / name, b"")
    store = Deep(str(tmp_path), StoreOptions())

    part = store.part_touched_by(f"{tmp_path}/a/file")

    assert [entry.key for entry in store.entries_of(part)] == ["a/file"]


def test_a_folder_without_the_markers_is_refused(tmp_path):
    with pytest.raises(NotThisKindError, match="layout of a nested store"):
        Nested(str(tmp_path), StoreOptions())


def test_a_part_may_be_a_link_and_a_folder_in_a_files_place_is_an_entry(tmp_path):
    put(tmp_path / "store/mark", b"")
    (tmp_path / "disk" / HASH[2:]).mkdir(parents=True)
    (tmp_path / "store/blobs").mkdir()
    (tmp_path / "store/blobs" / HASH[:2]).symlink_to(tmp_path / "disk")

    entries = Sharded(str(tmp_path / "store"), StoreOptions()).entries()

    assert [entry.key for entry in entries] == [BLOB]


def test_a_walk_keeps_its_order_and_enters_no_link(tmp_path):
    for name in ("b/f", "a/c/f"):
        put(tmp_path / name, b"")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")

    top, *below = walk(str(tmp_path))

    assert (top.files, top.links, top.special) == (["loop", "pipe"], {"loop"}, {"pipe"})
    assert [listing.folder for listing in below] == ["a", "a/c", "b"]
    nearest = walk(str(tmp_path), nearest_first=True)
    assert [listing.folder for listing in nearest] == ["", "a", "b", "a/c"]
