"""The counts of a store's verdicts, and what they add up to."""

from __future__ import annotations

from collections import Counter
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
from inspector.triage.catalog.columns import OK, UNCHECKED, VERDICTS, Flag
from inspector.triage.catalog.selection import QUIET, Selection

_COUNTED_FLAGS = Flag.TEMPORARY | Flag.UNPROVEN


@dataclass
class Summary:
    counts: Counter[Verdict] = field(default_factory=Counter)
    """Worst first, and only those that occur."""
    causes: Counter[Cause | None] = field(default_factory=Counter)
    """Of the entries that are shown wrong, apart from missing ones."""
    unconfirmed: int = 0
    """Entries that are `ok`, but agree only with themselves."""
    in_windows: Counter[int] = field(default_factory=Counter)
    """Entries by window id."""
    wrong_in_windows: Counter[int] = field(default_factory=Counter)
    oldest_check: float | None = None
    newest_check: float | None = None
    exit_code: int = EXIT_OK
    cleared: int = 0
    """Entries whose origin is corrupt, while the cache is shown to be right."""
    unverifiable: int = 0
    """Entries that could not be checked, inside windows or not."""
    unproven: int = 0
    """Entries that are shown wrong, while the origin's object is not shown to be right."""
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


def summarise(selection: Selection, *, losing_data: bool = False) -> Summary:
    # One pass counts the quiet rows, which are most; only the rest need grouping.
    ok, confirmed, unchecked, oldest, newest = selection.fetch(
        f"""SELECT total(base = {OK}), total(confirmed), total(base = {UNCHECKED}),
                   min(checked_at), max(checked_at) FROM entries WHERE {QUIET}"""
    )[0]
    groups = selection.fetch(
        f"""SELECT rank, base, cause, window, confirmed, flags & {_COUNTED_FLAGS}, count(*),
                   min(checked_at), max(checked_at)
            FROM entries WHERE NOT {QUIET} GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1"""
    )
    groups += [
        (UNCHECKED, UNCHECKED, None, None, 0, 0, int(unchecked), None, None),
        (OK, OK, None, None, 1, 0, int(confirmed), oldest, newest),
        (OK, OK, None, None, 0, 0, int(ok - confirmed), oldest, newest),
    ]
    summary, codes, times = Summary(), set[int](), list[float]()
    for rank, base, cause, window, sure, flags, number, *span in sorted(
        groups, key=lambda group: group[0]
    ):
        if not number:
            continue
        verdict = VERDICTS[rank]
        summary.counts[verdict] += number
        summary.unconfirmed += number * (verdict is Verdict.OK and not sure)
        summary.cleared += number * bool(verdict is Verdict.ORIGIN_CORRUPT and sure)
        summary.unverifiable += number * (VERDICTS[base] is Verdict.UNVERIFIABLE)
        codes.add(exit_code(verdict, temporary=bool(flags & Flag.TEMPORARY)))
        summary.unproven += number * bool(verdict in SHOWN_WRONG and flags & Flag.UNPROVEN)
        times += filter(None, span)
        wrong = verdict in SHOWN_WRONG and verdict is not Verdict.MISSING
        if wrong:
            summary.causes[Cause(cause) if cause else None] += number
        if window is not None:
            summary.in_windows[window] += number
            summary.wrong_in_windows[window] += number * wrong
    if losing_data:
        summary.losing_data = True
        codes.add(EXIT_DOUBT)
    summary.exit_code = EXIT_FAULT if EXIT_FAULT in codes else max(codes, default=EXIT_OK)
    summary.oldest_check, summary.newest_check = min(times, default=None), max(times, default=None)
    return summary
