"""`explain`: one entry's provenance and proof."""

from __future__ import annotations

from array import array
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.commands.check import ENTRY_COLUMNS, run_check
from inspector.cli.output import print_records, say, table_lines
from inspector.model.errors import UsageError
from inspector.model.text import count
from inspector.model.verdict import EXIT_FAULT
from inspector.triage.catalog.rows import Row
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output
from inspector.workbench.reports.provenance import RELAPSE, Provenance, moment

_MOST = 10


@click.command(cls=shared.Command)
@shared.path_argument
@click.argument("what")
@shared.format_option
@shared.store_options
def explain(path: str, what: str, output: str, **options: Any) -> int:
    """Show one entry's provenance and proof.

    WHAT is a key, a path, a URL, or a hash or whole line from an error message.
    """
    settings = shared.settings_of(path, options)
    with Workbench(settings, reuse=True) as bench:
        rows = _checked(bench, what)
        known = [bench.provenance(row) for row in rows[:_MOST]]
        if output == "table":
            for place, one in enumerate(known):
                say(*[""] * bool(place), f"{one.row.verdict.mark} {one.row.verdict}  {one.row.key}")
                _print(one, bench)
            if len(rows) > _MOST:
                say("", f"{len(rows) - _MOST:,} more entries fit. Give the whole key.")
        else:
            entries = list(map(_record, known))
            document = {"schema": json_output.SCHEMA, **(entries[0] if len(entries) == 1 else {})}
            print_records(output, ENTRY_COLUMNS, entries, document, "entries")
        codes = {row.exit_code for row in rows}
        return EXIT_FAULT if EXIT_FAULT in codes else max(codes)


def _checked(bench: Workbench, what: str) -> list[Row]:
    """The entries meant, read now. The others matter too, since their faults open windows."""
    bench.load()
    named = array("q", (row.number for row in bench.find(what)))
    bench.recheck(named)
    if not (named and bench.is_remote):  # but not enough to download them all
        run_check(bench, changed_only=True)
    if not (rows := bench.find(what)):
        raise UsageError(
            f"No entry of {bench.settings.path} has the key, path, URL or hash {what!r}.",
            hint="check --all lists the keys.",
        )
    return rows


def _record(known: Provenance) -> json_output.Record:
    return json_output.entry_record(known.row) | {
        "relapsed": known.relapsed,
        "provenance": {label: json_output.text(value) for label, value in known.facts},
        "raw": json_output.text(known.raw),
    }


def _print(known: Provenance, bench: Workbench) -> None:
    finding = known.row.finding
    say(finding.detail, *[RELAPSE] * known.relapsed, "")
    lines: list[tuple[str, str]] = [("cause", finding.cause)] if finding.cause else []
    for line in known.hashes:
        lines.append((line.label, f"{line.digest or line.note}{'  DIFFERS' * line.differs}"))
        lines += [("", line.note)] if line.digest and line.note else []
    lines += known.facts
    if known.sibling_count:
        some = ", ".join(f"{row.key} ({row.verdict})" for row in known.siblings[:5])
        more = ", ..." * (known.sibling_count > 5)
        lines.append(("siblings", f"{count(known.sibling_count, 'entry')}: {some}{more}"))
    for place, (at, event) in enumerate(known.history):
        lines.append(("" if place else "history", f"{moment(at, bench.settings.zone)}  {event}"))
    if known.raw:
        lines.append(("record", " ".join(part.strip() for part in known.raw.split("\n"))[:2000]))
    print(*list(table_lines(("label", "value"), lines))[1:], sep="\n")
