"""Counts a store's verdicts, and works out the exit code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from inspector.model.verdict import (
    EXIT_DOUBT,
    EXIT_FAULT,
    EXIT_OK,
    FAULTS,
    SHOWN_WRONG,
    Cause,
    Verdict,
    exit_code,
)
from inspector.triage.catalog.totals import Group


@dataclass
class Summary:
    counts: Counter[Verdict] = field(default_factory=Counter)
    """It has only the verdicts that occur, worst first."""
    causes: Counter[Cause | None] = field(default_factory=Counter)
    """It counts the entries that are shown wrong, apart from missing ones."""
    unconfirmed: int = 0
    """So many entries are `ok`, but agree only with themselves."""
    in_windows: Counter[int] = field(default_factory=Counter)
    """It counts entries by window id."""
    wrong_in_windows: Counter[int] = field(default_factory=Counter)
    oldest_check: float | None = None
    newest_check: float | None = None
    exit_code: int = EXIT_OK
    cleared: int = 0
    """For so many entries the origin is corrupt, while the cache is shown to be right."""
    unverifiable: int = 0
    """So many entries could not be checked, inside windows or not."""
    unproven: int = 0
    """So many entries are shown wrong, while the origin's object is not shown to be right."""
    losing_data: bool = False
    """A running process writes to a deleted file of the store."""

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def faults(self) -> int:
        return sum(self.counts[verdict] for verdict in FAULTS)

    @property
    def exit_code_after_repair(self) -> int:
        if self.faults:
            return EXIT_FAULT
        return EXIT_DOUBT if self.counts[Verdict.UNVERIFIABLE] or self.losing_data else EXIT_OK


def summarise(groups: Sequence[Group], *, losing_data: bool) -> Summary:
    summary = Summary(losing_data=losing_data)
    for group in groups:
        _add(summary, group)
    codes = {exit_code(group.verdict, temporary=group.temporary) for group in groups}
    codes.add(EXIT_DOUBT if losing_data else EXIT_OK)
    summary.exit_code = EXIT_FAULT if EXIT_FAULT in codes else max(codes)
    times = [moment for group in groups for moment in group.check_times if moment]
    summary.oldest_check, summary.newest_check = min(times, default=None), max(times, default=None)
    return summary


def _add(summary: Summary, group: Group) -> None:
    verdict, entries = group.verdict, group.entries
    summary.counts[verdict] += entries
    if verdict is Verdict.OK and not group.confirmed:
        summary.unconfirmed += entries
    if verdict is Verdict.ORIGIN_CORRUPT and group.confirmed:
        summary.cleared += entries
    if group.unwindowed is Verdict.UNVERIFIABLE:
        summary.unverifiable += entries
    if verdict in SHOWN_WRONG and group.unproven:
        summary.unproven += entries
    wrong = verdict in SHOWN_WRONG and verdict is not Verdict.MISSING
    if wrong:
        summary.causes[group.cause] += entries
    if group.window is not None:
        summary.in_windows[group.window] += entries
        summary.wrong_in_windows[group.window] += entries if wrong else 0
