"""Reads an ordinary wheel RECORD at once. Any other is declined, and then read as a manifest."""

from __future__ import annotations

import re
from binascii import a2b_base64

from inspector.model.digest import Digest
from inspector.system.files import open_regular

_LARGEST = 16 << 20
_ROW = re.compile(
    r'(?m)^(([^\0-\x20",\\\x7f-\U0010ffff](?:[ !#-+\--\[\]-~]*[!#-+\--\[\]-~])?),'
    r"(?:sha256=([\w-]{42}[AEIMQUYcgkosw048]),(\d{1,18})|,))\r?$",
    re.ASCII,
)
_STANDARD_ALPHABET = str.maketrans("-_", "+/")


def plain_wheel_rows(path: str) -> list[tuple[str, Digest, int, str]] | None:
    """The name, hash, size and text of each row that has a hash."""
    try:
        descriptor, status = open_regular(path)
        with open(descriptor, "rb") as file:
            text = file.read().decode("latin-1") if status.st_size < _LARGEST else ""
    except OSError:
        return None
    rows = _ROW.findall(text)
    if not text.endswith("\n") or len(rows) != text.count("\n"):
        return None
    return [
        (name, Digest("sha256", _decoded(digest)), int(size), raw)
        for raw, name, digest, size in rows
        if digest
    ] or None


def _decoded(digest: str) -> str:
    return a2b_base64(f"{digest.translate(_STANDARD_ALPHABET)}=").hex()
