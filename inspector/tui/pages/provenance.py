"""Words all that is known of one entry, for its page and for the clipboard."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import tzinfo

from textual.content import Content

from inspector.model.text import count
from inspector.tui.context import Context
from inspector.tui.text import FAULT, MEANINGS, MUTED, badge, from_home, say
from inspector.tui.widgets.prose import Paragraph, heading, labelled
from inspector.workbench.reports.provenance import RELAPSE, Provenance, moment
from inspector.workbench.views import Row

_RAW_CHARACTERS, _RAW_LINES = 6000, 80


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
