"""The page that shows the first of an entry's cached bytes. It opens only when asked for."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from inspector.model.text import byte_size, mask_record
from inspector.tui.context import Context
from inspector.tui.pages.page import TextPage
from inspector.tui.text import MUTED, say
from inspector.tui.widgets.prose import BLANK, Paragraph
from inspector.workbench.views import Row

_LIMIT, _PER_LINE = 8192, 16


def payload_page(context: Context, row: Row) -> TextPage:
    bench, title = context.bench, f"Bytes of {row.key}"
    return TextPage(context, title, lambda: _text(bench.payload(row, _LIMIT + 1)))


def _text(data: bytes) -> Iterator[Paragraph]:
    whole, data = len(data) <= _LIMIT, data[:_LIMIT]
    yield say(f"{'All' if whole else 'The first'} {byte_size(len(data))}.", MUTED)
    yield BLANK
    if (text := _as_text(data, whole)) is not None:
        yield from (say(line.expandtabs(4)) for line in mask_record(text).splitlines())
        return
    for offset in range(0, len(data), _PER_LINE):
        line = data[offset : offset + _PER_LINE]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in line)
        yield say(f"{offset:04x}  ", MUTED), say(f"{line.hex(' '):<49}{letters}")


def _as_text(data: bytes, whole: bool) -> str | None:
    if b"\0" in data:
        return None
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data, whole)
    except UnicodeDecodeError:
        return None
