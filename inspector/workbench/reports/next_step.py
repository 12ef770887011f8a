"""The command line for what a headline says to do next."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from inspector.model.query import Query
from inspector.model.text import mask_urls
from inspector.model.verdict import FAULTS, SHOWN_WRONG, Verdict
from inspector.triage.catalog.rows import Row
from inspector.workbench.reports.headline import Headline, Next

if TYPE_CHECKING:
    from inspector.workbench.bench import Workbench

_WORDS = {
    Next.RESCUE: ("rescue", "--to", "DIR"),
    Next.CONFIRM: ("check", "--online"),
    Next.NAME_ORIGIN: ("check", "--origin", "FOLDER_OR_URL"),
}


class NextStep(NamedTuple):
    command: str
    needs: str = ""
    """Sentences on why a plain repair would do nothing, where that is so."""


def next_step(bench: Workbench, headline: Headline) -> NextStep:
    if headline.next is Next.REPAIR:
        from inspector.workbench.reports.next_repair import next_repair

        return next_repair(bench)
    if headline.next is Next.DECIDE:
        worst = bench.select(Query(verdicts=FAULTS | {Verdict.SUSPECT, Verdict.UNVERIFIABLE}))
        row = next(bench.rows(worst[:1]), None)
        return NextStep(explain_command(bench, row.key if row else "KEY"), _why_left(bench, row))
    words = _WORDS.get(headline.next)
    return NextStep(bench.settings.command(*words) if words else "")


def _why_left(bench: Workbench, row: Row | None) -> str:
    """The plan's own reason, where an entry is shown wrong and its replacement is not proven."""
    if not (row and row.finding.objection and row.verdict in SHOWN_WRONG):
        return ""
    from inspector.repair.plan.remedies import Request

    skipped = bench.repairs.plan(Request(Query(numbers=frozenset({row.number})))).skipped
    return " ".join(mask_urls(f"A repair would skip {skip.key}. {skip.reason}") for skip in skipped)


def explain_command(bench: Workbench, key: str) -> str:
    key = mask_urls(key)
    return bench.settings.command("explain", *(["--"] if key.startswith("-") else []), key)
