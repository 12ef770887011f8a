import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model.encoding import decode_text, sniff_encoding

LINE = "d41d8cd98f00b204e9800998ecf8427e  é 日本語.iso\r\n"


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", [LINE, LINE * 500, "{}"])
def test_every_unicode_encoding_is_found_with_or_without_its_mark(codec, mark, text):
    content = (mark + text).encode(codec)
    found = sniff_encoding(content)
    assert (found.codec, found.bom) == (codec, mark.encode(codec))
    assert found.decode(content) == text
    assert found.encode(text) == content


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"\0" * 4096, (b"a" * 32 + b"  x\0") * 50, b'{"a": 1' + b"\0" * 4000),
        *(b"{" + b"\0" * 4000, *(bytes(zeros) + LINE.encode() for zeros in (1, 2, 3, 4, 513))),
    ],
)
def test_nul_separators_and_zeroed_tails_are_not_wide_text(content):
    assert sniff_encoding(content).label == "UTF-8"


@given(st.binary())
def test_bytes_that_are_not_utf8_survive_a_round_trip(stray):
    content = b"a" * 400 + stray
    found = sniff_encoding(content)
    assert found.encode(found.decode(content)) == content


def test_text_that_is_cut_inside_a_character_is_read_up_to_there():
    assert decode_text("ab".encode("utf-16")[:-1]) == "a\ufffd"
    assert decode_text("aé".encode()[:-1]) == "a\udcc3"


def test_the_label_names_the_mark():
    assert sniff_encoding(b"\xff\xfea\0").label == "UTF-16LE with a BOM"
