"""Takes a frozen snapshot of the store as a whole, in a thread."""

from __future__ import annotations

from dataclasses import dataclass

from inspector.model.query import Query
from inspector.model.run import Run, RunState
from inspector.model.verdict import FAULTS
from inspector.model.window import Window
from inspector.workbench.bench import Workbench
from inspector.workbench.reports.headline import Headline, large_download
from inspector.workbench.views import CancelledError, Summary, Timeline

_RELAPSES_SOUGHT = 2000
_SHORTEST_SPAN = 60.0


@dataclass(frozen=True)
class Overview:
    summary: Summary
    headline: Headline
    finished: bool
    windows: tuple[Window, ...]
    timeline: Timeline | None
    warnings: tuple[str, ...]
    relapsed: frozenset[int]
    interrupted: Run | None


def take_overview(bench: Workbench, slices: int) -> Overview:
    finished, summary = bench.is_checked, bench.summary()
    headline = bench.headline(summary)
    if bench.is_checked != finished:
        raise CancelledError  # A partial count must not get a finished check's headline.
    runs, span = bench.history.runs(), whole_span(bench)
    faults = bench.select(Query(verdicts=FAULTS)) if runs and summary.faults else ()
    # An interrupted repair gets its own notice, with keys in place of commands.
    about_runs = set(bench.history.warnings())
    warnings = [*bench.warnings(), "" if finished else large_download(bench.download_bytes)]
    return Overview(
        summary,
        headline,
        finished,
        tuple(bench.windows()),
        bench.timeline(*span, max(slices, 1)) if span else None,
        tuple(warning for warning in warnings if warning and warning not in about_runs),
        frozenset(r.number for r in bench.rows(faults[:_RELAPSES_SOUGHT]) if bench.has_relapsed(r)),
        next((run for run in runs if run.state is RunState.INTERRUPTED), None),
    )


def whole_span(bench: Workbench) -> tuple[float, float] | None:
    """The time from the first write to the last, in whole minutes so that it seldom shifts."""
    if not (extent := bench.extent()):
        return None
    start, end = (moment // _SHORTEST_SPAN * _SHORTEST_SPAN for moment in extent)
    return start, end + _SHORTEST_SPAN
