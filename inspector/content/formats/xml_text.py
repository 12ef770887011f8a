"""Checks that the root element of XML closes. A parser would refuse the entities of real POMs."""

from __future__ import annotations

import re

from inspector.content.formats.base import CHEAP_BYTES, FileBytes, truncated
from inspector.model.verdict import Cause, FormatCheck

_REACH = 1 << 16
_IGNORED = rb"\s+|<!--.*?-->|<\?.*?\?>"
_PROLOGUE = rb"(?s)(?:\xef\xbb\xbf)?(?:%b|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+" % _IGNORED
_ROOT = rb"""<([A-Za-z_][\w:.-]*)(?:\s+[^\s=<>]+\s*=\s*(?:"[^"]*"|'[^']*'))*\s*(/?)>"""


def is_declared(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").startswith(b"<?xml ")


def check(file: FileBytes) -> FormatCheck | None:
    head = file.read(0, _REACH)
    prologue = re.match(_PROLOGUE, head)
    start = prologue.end() if prologue else 0
    if head[start : start + 1] not in (b"<", b"") or head[1:2] == b"\0":
        return None  # other text, or UTF-16
    if any(b"\0" in chunk for chunk in file.chunks(0, None if file.deep else CHEAP_BYTES)):
        return FormatCheck("the XML holds zeros in place of text", Cause.ZERO_FILLED)
    if not (root := re.match(_ROOT, head[start:])):
        begun = head.startswith(b"<!", start) or b">" not in head[start:]
        cut = begun and file.size <= _REACH
        return truncated("the XML ends before its first element") if cut else None
    if root[2]:
        return FormatCheck("the XML is one element, which closes")
    *before, after = re.split(rb"</%b\s*>" % re.escape(root[1]), file.before(file.size, _REACH))
    if not before:
        return truncated("the XML ends before its root element closes")
    closes = re.fullmatch(rb"(?s)(?:%b)*+" % _IGNORED, after)
    return FormatCheck("the XML closes its root element") if closes else None
