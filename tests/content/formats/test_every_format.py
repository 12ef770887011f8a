"""The promises that hold for every format."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.content.formats import base
from tests.content.formats.samples import MAKERS, NOISE, answer
from tests.support.seeds import dice, examples

every_format = pytest.mark.parametrize("name", MAKERS)
both_depths = pytest.mark.parametrize("deep", [False, True])


def cuts_called_whole(data, name, deep):
    cuts = [cut for cut in range(len(data)) if answer(data[:cut], name, deep) == "whole"]
    if name.endswith(".tar"):  # it is whole at its end mark, without the padding that follows
        members = len(data.rstrip(b"\0"))
        return [cut for cut in cuts if cut != members + -members % 512 + 1024]
    return cuts


@every_format
@both_depths
def test_a_whole_file_is_whole_under_any_name(name, deep):
    data = MAKERS[name](NOISE)
    due = None if name == "a.gz" and not deep else "whole"
    assert answer(data, name, deep) == answer(data, "9f86d081", deep) == due
    for wrong_name in MAKERS:
        assert answer(data, wrong_name, deep) in (due, None)


@every_format
@both_depths
def test_half_a_file_is_truncated(name, deep):
    data = MAKERS[name](NOISE * 3)
    due = None if name == "a.gz" and not deep else "truncated"
    assert answer(data[: len(data.rstrip(b"\0")) // 2], name, deep) == due


@every_format
@pytest.mark.parametrize("deep", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_prefix_is_whole_even_with_a_file_of_the_same_format_inside(name, deep):
    inner = NOISE[:99] if name == "a.parquet" else MAKERS[name](NOISE[:99])[:2048]
    assert cuts_called_whole(MAKERS[name](NOISE + inner + NOISE[::-1]), name, deep) == []


@pytest.mark.slow
@every_format
@examples(15)
@given(content=st.binary(min_size=1, max_size=300), deep=st.booleans())
def test_no_prefix_of_any_file_is_whole(name, content, deep):
    assert cuts_called_whole(MAKERS[name](content), name, deep) == []


@every_format
@both_depths
def test_space_reserved_and_never_filled_is_not_whole(name, deep):
    data = MAKERS[name](random.Random(1).randbytes(40_000))
    assert answer(data[:9000].ljust(len(data), b"\0"), name, deep) in ("zero-filled", None)
    assert answer(bytes(len(data)), name, deep) == "zero-filled"


@pytest.mark.parametrize("name", ["a.gz", "a.xz", "a.bz2", "a.zip", "a.whl", "a.png", "a.deb"])
def test_a_flipped_bit_is_found_where_there_is_a_checksum(name):
    data = bytearray(MAKERS[name](NOISE))
    data[len(data) // 2] ^= 1
    assert answer(bytes(data), name) == "altered"


@pytest.mark.slow
@every_format
def test_mangled_bytes_never_raise(name):
    whole, chance = MAKERS[name](NOISE[:200])[:3000], dice(name)
    for _ in range(300):
        data = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            place = chance.choice([chance.randrange(len(data)), chance.randrange(-60, 60)])
            data[place] = chance.choice([0, 1, 0x80, 0xFF, chance.randrange(256)])
        found = answer(bytes(data), name, chance.random() < 0.5)
        assert found in (None, "whole", "truncated", "altered", "overlong", "zero-filled")


@every_format
@both_depths
def test_unknown_content_says_nothing_whatever_its_name(name, deep):
    for data in (NOISE, b"plain text\n" * 99, bytes(32_768) + b"CD001" + bytes(32_768)):
        assert answer(data, name, deep) is None


@pytest.mark.parametrize(
    "name", ["a.zip.001", "a.z01", "a.zip.aa", "xaa", "a.part1", "a.zip.part-ab"]
)
def test_a_piece_of_a_split_file_is_no_alarm(name):
    assert answer(MAKERS["a.zip"](NOISE)[:300], name) is None


def test_only_a_name_that_promises_content_makes_empty_a_fault():
    assert {answer(b"", name) for name in ("a.ZIP", "https://h/a.tgz?x=1", "a.json")} == {"empty"}
    assert {answer(b"", name) for name in ("__init__.py", "", "a.sqlite", "a.jsonl")} == {None}


@pytest.mark.parametrize("name", ["a.gz", "a.xz", "a.bz2", "a.zst", "a.whl"])
def test_past_the_limit_there_is_no_answer(name, monkeypatch):
    data = MAKERS[name](b"x" * 1_000_000)
    assert answer(data, name) == "whole"
    monkeypatch.setattr(base, "LEAST_LIMIT", 1000)
    assert answer(data, name) is None
