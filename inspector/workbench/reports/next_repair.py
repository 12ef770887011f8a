"""The repair to name as the next step: one that does something, or what it lacks to do so."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from inspector.model.plan import Plan, Skip
from inspector.model.query import Query
from inspector.model.text import mask_urls
from inspector.model.verdict import FAULTS, SHOWN_WRONG, Verdict
from inspector.repair.plan.remedies import Request
from inspector.workbench.reports.next_step import NextStep, explain_command

if TYPE_CHECKING:
    from inspector.workbench.bench import Workbench

_FIRST_TRIED, _MOST_TRIED = 50, 2000


def next_repair(bench: Workbench) -> NextStep:
    """Plans to find out, and so writes nothing."""
    command = bench.settings.command
    if bench.repair_needs_sources():
        return NextStep(command("repair", "--online"))
    numbers = bench.select(Query(verdicts=FAULTS | {Verdict.PARTIAL}))
    if not (skipped := _all_skipped(bench, numbers)):
        return NextStep(command("repair"))
    skipped = skipped[:_MOST_TRIED]
    if not (found := _lifting(bench, skipped)):
        return NextStep(explain_command(bench, skipped[0].key), _why(skipped[0], len(numbers)))
    words, plan = found
    taken = {action.entry_id for action in plan.actions}
    skip = next(skip for skip in skipped if skip.entry_id in taken)
    # A checked replacement loses nothing, so it comes before any override.
    if skip.verdict is not Verdict.PARTIAL and not _was_sought(bench, skip):
        command = replace(bench.settings, online=False).command
        words = [*_same_family(bench), "--origin", "FOLDER_OR_URL"]
    return NextStep(command("repair", *words), _why(skip, len(numbers)))


def _was_sought(bench: Workbench, skip: Skip) -> bool:
    """Whether any origin was asked for it. --online asks none about an entry with no source."""
    job, rows = bench.checker.setup.job, bench.rows(bench.numbers_of([skip.entry_id]))
    return bool(job.origin) or (job.online and any(row.entry.source for row in rows))


def _all_skipped(bench: Workbench, numbers: Sequence[int]) -> list[Skip]:
    """Empty as soon as a plain repair is seen to take one of these entries."""
    skipped: list[Skip] = []
    ends = [0, *range(_FIRST_TRIED, len(numbers), _MOST_TRIED), len(numbers)]
    for start, end in pairwise(ends):
        plan = bench.repairs.plan(Request(Query(numbers=frozenset(numbers[start:end]))))
        if plan.actions:
            return []
        skipped += plan.skipped
    return skipped


def _lifting(bench: Workbench, skipped: Sequence[Skip]) -> tuple[list[str], Plan] | None:
    """The fewest options under which a repair takes some of them. It never blesses a mismatch."""
    among = Query(numbers=frozenset(bench.numbers_of(skip.entry_id for skip in skipped)))
    verdicts = sorted({skip.verdict for skip in skipped} & {*SHOWN_WRONG, Verdict.PARTIAL})
    tries: list[tuple[list[Verdict], bool]] = [([], True)]
    tries += [([verdict], only_copies) for only_copies in (False, True) for verdict in verdicts]
    for named, only_copies in tries:
        query = replace(among, verdicts=frozenset(named))
        if (plan := bench.repairs.plan(Request(query, only_copies=only_copies))).actions:
            words = [word for verdict in named for word in ("--verdict", verdict.value)]
            return words + ["--only-copies"] * only_copies, plan
    return None


def _same_family(bench: Workbench) -> list[str]:
    """Given an origin, a list that lacks half of its files is taken to hold only hashes."""
    missing = bench.count(Query(verdicts=frozenset({Verdict.MISSING})))
    flips = not bench.settings.family and missing * 2 >= bench.count(Query())
    return ["--family", bench.info.family.value] if flips else []


def _why(skip: Skip, total: int) -> str:
    what = f"all {total:,}, such as " if total > 1 else ""
    return mask_urls(f"A plain repair would skip {what}{skip.key}. {skip.reason}")
