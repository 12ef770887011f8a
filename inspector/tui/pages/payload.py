"""The beginning of an entry's cached bytes. It is shown only when asked for."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspector.model.text import byte_size, mask_record
from inspector.tui.screens.page import TextPage
from inspector.tui.text import MUTED, say
from inspector.tui.widgets.prose import BLANK, Paragraph
from inspector.workbench.views import Row

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen

_LIMIT, _PER_LINE = 8192, 16


def payload_page(main: MainScreen, row: Row) -> TextPage:
    return TextPage(main, f"Bytes of {row.key}", lambda: _text(main.bench.payload(row, _LIMIT + 1)))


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
    try:
        return (
            None if b"\0" in data else codecs.getincrementaldecoder("utf-8")().decode(data, whole)
        )
    except UnicodeDecodeError:
        return None
