"""When a store's entries were written."""

from __future__ import annotations

from dataclasses import dataclass

from inspector.model.verdict import Verdict
from inspector.triage.catalog.columns import OK, VERDICTS
from inspector.triage.catalog.selection import Selection


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    writes: tuple[int, ...]
    """Entries in each of the equal slices from `start` to `end`."""
    worst: tuple[Verdict, ...]
    """The worst verdict in each slice; `ok` in an empty one."""


def extent(selection: Selection) -> tuple[float, float] | None:
    first, last = selection.fetch("SELECT min(written), max(written) FROM entries")[0]
    return None if first is None else (first, last)


def timeline(selection: Selection, start: float, end: float, slices: int) -> Timeline:
    writes, worst = [0] * slices, [OK] * slices
    for place, number, rank in selection.fetch(
        """SELECT min(CAST((written - ?1) * ?3 AS INT), ?4), count(*), min(rank) FROM entries
           WHERE written BETWEEN ?1 AND ?2 GROUP BY 1""",
        [start, end, slices / max(end - start, 1e-6), slices - 1],
    ):
        writes[place], worst[place] = number, rank
    return Timeline(start, end, tuple(writes), tuple(VERDICTS[rank] for rank in worst))
