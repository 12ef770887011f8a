import io

import pytest

from inspector.content.formats import inspect_format

POM = (
    b'<?xml version="1.0"?>\n<!-- a <licence> -->\n<!DOCTYPE project [<!ENTITY a "b">]>\n'
    b'<project xmlns="a>b">\n<name>S&oslash;ren</name>\n</project>'
)


def answer(data, name="a.pom"):
    shape = inspect_format(io.BytesIO(data), name, len(data), decompress=False)
    return shape and (shape.cause or "whole")


def test_a_pom_cut_anywhere_is_never_whole():
    answers = [answer(POM[:length]) for length in range(1, len(POM))]

    assert "whole" not in answers
    assert set(answers[POM.index(b"<name>") :]) == {"truncated"}


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (POM, "a.pom", "whole"),
        (b"\xef\xbb\xbf" + POM + b"\r\n<!-- end -->\r\n", "a.xml", "whole"),
        (b"<project />", "a.pom", "whole"),
        (POM + b" words", "a.pom", None),
        (POM.decode().encode("utf-16"), "a.pom", None),
        (b"<item>a fragment", "a.xml", None),
        (POM[:95] + bytes(9) + POM[104:], "a.pom", "zero-filled"),
        (b"", "a.pom", "empty"),
        (b"<html><title>Hotel</title></html>", "a.pom", "error-page"),
    ],
)
def test_xml_is_judged_by_its_root_element(data, name, expected):
    assert answer(data, name) == expected
