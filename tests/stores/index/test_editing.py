"""An edit gives the very bytes that the owner's own writer would have."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model.digest import Digest
from inspector.model.errors import RepairError
from inspector.model.step import Edit, EditOutcome
from inspector.stores.index import IndexStore
from tests.stores.index.support import by_key, opened, sha
from tests.support.seeds import examples

NEW = Digest("sha256", sha(b"new"))


def records(files):
    return [{"path": name, **record} for name, record in files.items()]


def as_csv(files, **dialect):
    out = io.StringIO()
    rows = [["path", "sha256", "size", "note"], *(row.values() for row in records(files))]
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


WRITERS = {
    "map": lambda files: json.dumps({"v": 1, "files": files, "z": [1]}, indent=2) + "\n",
    "compact": lambda files: json.dumps(files, separators=(",", ":"), ensure_ascii=False),
    "list": lambda files: json.dumps(records(files), indent="\t").replace("\n", "\r\n"),
    "pairs": lambda files: json.dumps(list(files.items())),
    "lines": lambda files: "".join(json.dumps(each, ensure_ascii=False) + "\n"
                                   for each in records(files)),
    "csv": as_csv,
    "quoted": lambda files: as_csv(files, delimiter=";", quoting=csv.QUOTE_ALL),
}  # fmt: skip
TEXT = st.text(st.sampled_from("ab é😀\"',;{}[]:\\\n\r\u2028"), max_size=8)


def edits_for(store, changes):
    found = by_key(store)
    steps = [
        (store.steps_to_evict(found[key]) if drop else store.steps_to_record(found[key], NEW, 7))[0]
        for key, drop in changes.items()
    ]
    return steps[0].book, [Edit.of(step) for step in steps]


def files_named(*names):
    return {name: {"sha256": sha(name.encode()), "size": 99, "note": ""} for name in names}


@examples(200)
@given(
    writer=st.sampled_from(list(WRITERS)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    plan=st.dictionaries(TEXT, st.tuples(TEXT, st.booleans()), min_size=1, max_size=5),
    place=st.integers(0, 5),
)
def test_edits_keep_every_other_byte_and_can_be_reversed(tmp_path, writer, encoding, plan, place):
    names = [f"f{stem}.bin" for stem in plan]
    files = files_named(*names[:place], "kept.bin", *names[place:])
    changes = {}
    for name, (note, drop) in zip(names, plan.values(), strict=True):
        files[name]["note"], changes[name] = note, drop
    wanted = {
        name: record | ({"sha256": NEW.hex, "size": 7} if name in changes else {})
        for name, record in files.items()
        if not changes.get(name)
    }
    (path := tmp_path / "index").write_bytes(before := WRITERS[writer](files).encode(encoding))
    book, edits = edits_for(store := opened(path), changes)
    entries = by_key(store)

    after, outcomes = IndexStore.edit_text(book, before, edits)
    assert after == WRITERS[writer](wanted).encode(encoding)
    assert set(outcomes) == {EditOutcome.APPLIED}
    assert IndexStore.edit_text(book, after, edits) == (after, [EditOutcome.ALREADY] * len(edits))

    undone, _ = IndexStore.edit_text(book, after, [edit.reversed() for edit in edits])
    path.write_bytes(undone)
    assert by_key(opened(path)) == entries
    assert undone == before or any(changes.values())


@pytest.mark.parametrize("writer", WRITERS)
def test_an_emptied_index_takes_its_records_back(tmp_path, writer):
    (path := tmp_path / "index").write_bytes(WRITERS[writer](files_named("a", "b")).encode())
    book, edits = edits_for(opened(path), {"a": True, "b": True})
    emptied, _ = IndexStore.edit_text(book, path.read_bytes(), edits)
    assert emptied == WRITERS[writer]({}).encode()
    path.write_bytes(IndexStore.edit_text(book, emptied, [edit.reversed() for edit in edits])[0])
    assert set(by_key(opened(path))) == {"a", "b"}


def test_records_are_compared_by_meaning(tmp_path):
    files = files_named("a", "b")
    (path := tmp_path / "cache.json").write_text(json.dumps(files))
    book, edits = edits_for(opened(path), {"a": False, "b": False})
    files["b"]["size"] = 5
    saved_again = json.dumps(files, indent=4, sort_keys=True).encode()

    after, outcomes = IndexStore.edit_text(book, saved_again, edits)

    files["a"] |= {"sha256": NEW.hex, "size": 7}
    assert outcomes == [EditOutcome.APPLIED, EditOutcome.CONFLICT]
    assert after == json.dumps(files, indent=4, sort_keys=True).encode()


def test_spelling_and_stray_bytes_are_kept(tmp_path):
    text = b'path;sha256;size\r\ncaf\xe9.bin; SHA256:%s;"%s"\r\n'
    (path := tmp_path / "sums.csv").write_bytes(text % (sha(b"a").upper().encode(), b"1,024"))
    (entry,) = (store := opened(path)).entries()
    (step,) = store.steps_to_record(entry, NEW, 2_000_000)
    after, _ = IndexStore.edit_text(step.book, path.read_bytes(), [Edit.of(step)])
    assert (entry.size, after) == (1024, text % (NEW.hex.upper().encode(), b"2,000,000"))


@pytest.mark.parametrize("other", ["map", "lines", "csv"])
@pytest.mark.parametrize("writer", ["list", "quoted"])
def test_an_index_that_changed_its_format_is_not_edited(tmp_path, writer, other):
    (path := tmp_path / "index").write_bytes(WRITERS[writer](files_named("a")).encode())
    book, edits = edits_for(opened(path), {"a": True})
    with pytest.raises(RepairError, match="Nothing was changed"):
        IndexStore.edit_text(book, WRITERS[other](files_named("a")).encode(), edits)


@pytest.mark.slow
@pytest.mark.parametrize("writer", ["map", "lines", "csv"])
def test_a_large_batch(tmp_path, writer):
    files = files_named(*(f"{number}.bin" for number in range(100_000)))
    (path := tmp_path / "index").write_bytes(WRITERS[writer](files).encode())
    book, edits = edits_for(opened(path), dict.fromkeys(list(files)[::10], True))
    after, _ = IndexStore.edit_text(book, path.read_bytes(), edits)
    for edit in edits:
        del files[edit.locator]
    assert after == WRITERS[writer](files).encode()
