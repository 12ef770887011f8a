"""A broken index is one entry with a flaw, and its readable records are still read."""

import json

import pytest

from inspector.model.errors import RepairError, StoreError
from inspector.model.verdict import Cause
from inspector.stores.index.text import LONGEST_RECORD
from tests.stores.index.support import apply, by_key, opened, sha, write_database

SUMS = {f"{name}.tar": sha(name.encode()) for name in "abc"}
TEXTS = {
    "cache.json": json.dumps({"files": {key: {"sha256": value} for key, value in SUMS.items()}}),
    "cache.jsonl": "".join(json.dumps({"path": k, "sha256": v}) + "\n" for k, v in SUMS.items()),
    "cache.csv": "path,sha256\n" + "".join(f"{key},{value}\n" for key, value in SUMS.items()),
}


def read(path):
    found = by_key(opened(path))
    fault = found.pop(path.name, None)
    assert fault is None or fault.id == f"index:{path.name}"
    return fault and fault.flaw.cause, {key: each.recorded.hex for key, each in found.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", TEXTS)
def test_an_index_that_is_cut_off_is_salvaged(tmp_path, name, encoding):
    (path := tmp_path / name).write_bytes(TEXTS[name].encode(encoding)[:-31])
    assert read(path) == (Cause.TRUNCATED, {key: SUMS[key] for key in ("a.tar", "b.tar")})


def test_json_cut_anywhere_is_damaged_and_never_misread(tmp_path):
    text, path = TEXTS["cache.json"], tmp_path / "cache.json"
    for length in range(1, len(text)):
        path.write_text(text[:length])
        cause, sums = read(path)
        assert cause is Cause.TRUNCATED, text[:length]
        assert sums.items() <= SUMS.items()


@pytest.mark.parametrize("name", TEXTS)
def test_a_tail_of_zeros_is_named(tmp_path, name):
    (path := tmp_path / name).write_text(TEXTS[name][:-20] + "\0" * 5000)
    assert read(path) == (Cause.ZERO_FILLED, {key: SUMS[key] for key in ("a.tar", "b.tar")})


@pytest.mark.parametrize("name", ["cache.json", "cache.csv", "cache.db"])
@pytest.mark.parametrize(("content", "cause"), [("", Cause.EMPTY), ("\0" * 99, Cause.ZERO_FILLED)])
def test_an_index_with_nothing_in_it_is_damaged(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name) == (cause, {})


def test_a_log_with_no_lines_yet_is_sound(tmp_path):
    (tmp_path / "cache.jsonl").touch()
    assert read(tmp_path / "cache.jsonl") == (None, {})


@pytest.mark.parametrize(
    ("name", "torn"),
    [("cache.jsonl", '{"path": "x", "sha2'), ("cache.jsonl", '{"pa\n'), ("cache.csv", '"x, y\n')],
)
def test_a_torn_line_hides_no_other_and_stops_a_repair(tmp_path, name, torn):
    *before, last = TEXTS[name].splitlines(keepends=True)
    (path := tmp_path / name).write_text("".join([*before, torn, last]))
    assert read(path) == (Cause.TRUNCATED, SUMS)
    store = opened(path)
    for key in ("a.tar", name):
        with pytest.raises(RepairError, match=r"torn|broken"):
            apply(store.steps_to_evict(by_key(store)[key]))


def test_the_tail_of_an_older_longer_index_is_named(tmp_path):
    (path := tmp_path / "cache.json").write_text(TEXTS["cache.json"] + '9f"}}}')
    assert read(path) == (Cause.OVERLONG, SUMS)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], Cause.TRUNCATED),
        (lambda data: data[:-8192] + b"\xff" * 8192, Cause.ALTERED),
    ],
)
def test_a_broken_database_gives_the_rows_before_the_break(tmp_path, damage, cause):
    rows = [(f"{number}.tar", sha(b"%d" % number)) for number in range(2000)]
    path = write_database(tmp_path / "cache.db", "t (path, sha256)", rows)
    path.write_bytes(damage(path.read_bytes()))
    found, sums = read(path)
    assert found is cause
    assert len(sums) > 800
    assert sums.items() < dict(rows).items()


@pytest.mark.parametrize(
    ("name", "make", "limit"),
    [
        ("cache.json", lambda: "[" * 200_000, "nested too deeply"),
        ("cache.jsonl", lambda: TEXTS["cache.jsonl"] + '{"a":' * 200_000, "nested too deeply"),
        ("cache.csv", lambda: TEXTS["cache.csv"] + "x" * (LONGEST_RECORD + 9), "16 MiB"),
        ("cache.json", lambda: TEXTS["cache.json"][:-2] + ',"' + "x" * (17 << 20), "16 MiB"),
    ],
)  # fmt: skip
def test_a_limit_is_named(tmp_path, name, make, limit):
    (tmp_path / name).write_text(make())
    with pytest.raises(StoreError, match=limit):
        read(tmp_path / name)


@pytest.mark.parametrize("digits", [8, 32, 40])
def test_a_csv_hash_cut_to_the_length_of_another_is_damage(tmp_path, digits):
    (path := tmp_path / "cache.csv").write_text(TEXTS["cache.csv"][: digits - 65])
    assert read(path) == (Cause.TRUNCATED, {key: SUMS[key] for key in ("a.tar", "b.tar")})


def test_no_step_is_planned_in_an_index_that_was_seen_torn(tmp_path):
    (path := tmp_path / "cache.jsonl").write_text(TEXTS["cache.jsonl"] + '{"pa')
    store = opened(path)
    with pytest.raises(RepairError, match="itself broken"):
        store.steps_to_evict(by_key(store)["a.tar"])


def test_a_malformed_hash_is_named(tmp_path):
    (path := tmp_path / "cache.json").write_text(json.dumps(SUMS | {"d.tar": "abc12"}))
    assert "abc12, is malformed" in by_key(opened(path))["d.tar"].flaw.reason
