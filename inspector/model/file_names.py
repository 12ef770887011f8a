"""The other spellings that a file's name may have, if another system wrote it down."""

from __future__ import annotations

import sys
import unicodedata

from inspector.model.text import as_utf8

CODE_PAGES = (
    "cp1252", "cp850", "cp437", "mac-roman", "cp1250", "cp852", "cp1251", "cp866", "cp1253",
    "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "gbk", "cp949", "cp950",
)  # fmt: skip
"""The code pages in which older tools write names, the likeliest first."""


def in_code_page(name: str, code_page: str = CODE_PAGES[0], errors: str = "replace") -> str | None:
    """How a name with bytes that are not UTF-8 reads in a code page.

    It is None for a name that has no such bytes, and for one that the code page refuses.
    """
    try:
        raw = name.encode("utf-8", "surrogateescape")
        return None if raw.decode("utf-8", "replace") == name else raw.decode(code_page, errors)
    except UnicodeError:
        return None


def spellings_of(name: str) -> list[str]:
    """The name as written; then as a spreadsheet's code page or macOS may have changed it."""
    try:
        name.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return [""]  # half a surrogate pair names no file
    meant = in_code_page(name) or name
    forms = (unicodedata.normalize("NFC", meant), unicodedata.normalize("NFD", meant))
    return list(dict.fromkeys((name, meant, *forms)))


def as_file_name(name: str) -> str:
    """`name`; or its UTF-8 bytes, where the locale (such as C or Latin-1) cannot spell it."""
    codec = sys.getfilesystemencoding()
    try:
        name.encode(codec, "surrogateescape")
    except UnicodeEncodeError:
        return as_utf8(name).encode().decode(codec, "surrogateescape")
    return name
