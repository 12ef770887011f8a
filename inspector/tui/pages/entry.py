"""The pages on one entry: its proof and provenance, kept live, and its bytes."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import suppress
from datetime import tzinfo

from textual.binding import Binding
from textual.content import Content

from inspector.model.text import byte_size, count, mask_record
from inspector.tui.compare import compare
from inspector.tui.context import Context
from inspector.tui.pages.page import TextPage
from inspector.tui.text import FAULT, MEANINGS, MUTED, badge, from_home, say
from inspector.tui.widgets.prose import BLANK, Paragraph, heading, labelled
from inspector.workbench.reports.provenance import RELAPSE, Provenance, moment
from inspector.workbench.views import Row

_RAW_CHARACTERS, _RAW_LINES = 6000, 80
_PAYLOAD_BYTES, _BYTES_PER_LINE = 8192, 16


class EntryScreen(TextPage):
    BINDINGS = [
        Binding("enter", "leave"),
        Binding("o", "compare"),
        Binding("c", "copy"),
        Binding("r", "repair"),
        Binding("b", "payload"),
    ]

    def __init__(self, context: Context, row: Row) -> None:
        hints = [("r", "repair")] if context.can_repair else []
        hints += [("o", "compare to origin"), ("c", "copy")]
        hints += [("b", "bytes")] if row.entry.path else []
        super().__init__(context, row.key, self._write, *hints, state=lambda: self.bench.revision)
        self._row = row

    def _write(self) -> list[Paragraph]:
        if not (row := next(self.bench.rows([self._row.number]), None)):
            return [say("The store no longer lists this entry.", MUTED)]
        return list(provenance_text(self.bench.provenance(row), self.context.zone))

    def action_compare(self) -> None:
        self.context.attempt(compare(self.context, [self._row.number]))

    def action_copy(self) -> None:
        self.context.attempt(copy_proof(self.context, self._row))

    def action_payload(self) -> None:
        self.app.push_screen(payload_page(self.context, self._row))

    def action_repair(self) -> None:
        from inspector.tui.repair.wizard import Wizard  # It would delay opening this page.

        self.action_leave()
        self.context.attempt(Wizard(self.context).repair(entry=self._row))


async def copy_proof(context: Context, row: Row) -> None:
    known = await context.jobs.run(lambda: context.bench.provenance(row))
    lines = (
        "".join(part.plain for part in one) if isinstance(one, tuple) else one.plain
        for one in provenance_text(known, context.zone)
    )
    context.copy([row.key, *lines], "the proof")


def provenance_text(known: Provenance, zone: tzinfo | None) -> Iterator[Paragraph]:
    row = known.row
    cause = f" ({row.finding.cause})" if row.finding.cause else ""
    meaning = say(f"{cause}  {MEANINGS[row.verdict]}", MUTED)
    yield Content.assemble(badge(row.verdict).stylize("bold"), meaning)
    yield say(row.finding.detail)
    if known.relapsed:
        yield say(RELAPSE, f"bold {FAULT}")
    yield from heading("Hashes")
    for line in known.hashes:
        flag = say("DIFFERS  " if line.differs else "", f"bold {FAULT}")
        yield labelled(line.label, Content.assemble(flag, say(from_home(line.note), MUTED)), 10, "")
        if line.digest:
            yield say("  "), say(str(line.digest), FAULT if line.differs else "")
    yield from heading("Provenance")
    yield labelled("key", row.key)
    yield from (labelled(label, fact) for label, fact in known.facts)
    if known.history:
        yield from heading("History")
        yield from (labelled(f"{moment(at, zone)} ", event) for at, event in known.history)
    if known.raw:
        yield from heading("The record as it is stored")
        lines = known.raw[:_RAW_CHARACTERS].splitlines()
        yield from (say(line) for line in lines[:_RAW_LINES])
        if len(lines) > _RAW_LINES or len(known.raw) > _RAW_CHARACTERS:
            yield say("The rest is left out.", MUTED)
    if known.window and known.sibling_count:
        others = count(known.sibling_count, "other entry")
        yield from heading(f"{others} in window W{known.window.id}")
        yield from ((badge(one.verdict, 18), say(one.key)) for one in known.siblings)
        if more := known.sibling_count - len(known.siblings):
            yield say(f"and {more:,} more: the filter window:{known.window.id} lists all", MUTED)


def payload_page(context: Context, row: Row) -> TextPage:
    """The first of an entry's cached bytes, which are shown only when asked for."""
    bench, title = context.bench, f"Bytes of {row.key}"
    return TextPage(context, title, lambda: _payload_text(bench.payload(row, _PAYLOAD_BYTES + 1)))


def _payload_text(data: bytes) -> Iterator[Paragraph]:
    whole, data = len(data) <= _PAYLOAD_BYTES, data[:_PAYLOAD_BYTES]
    yield say(f"{'All' if whole else 'The first'} {byte_size(len(data))}.", MUTED)
    yield BLANK
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            text = codecs.getincrementaldecoder("utf-8")().decode(data, whole)
            yield from (say(line.expandtabs(4)) for line in mask_record(text).splitlines())
            return
    for offset in range(0, len(data), _BYTES_PER_LINE):
        line = data[offset : offset + _BYTES_PER_LINE]
        letters = "".join(chr(byte) if 32 <= byte < 127 else "." for byte in line)
        yield say(f"{offset:04x}  ", MUTED), say(f"{line.hex(' '):<49}{letters}")
