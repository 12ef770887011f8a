"""Opens windows around the transfers that an agent's log starts and never finishes."""

from __future__ import annotations

from inspector.triage.windows.from_log import DEFAULT_FINISH, DEFAULT_START, unfinished_transfers
from inspector.workbench.bench import Workbench


def add_from_log(bench: Workbench, log: str, start: str | None, finish: str | None) -> int:
    """`start` and `finish` replace the usual patterns. Returns the number of such transfers."""
    patterns = start or DEFAULT_START, finish or DEFAULT_FINISH
    spans = unfinished_transfers(log, *patterns, bench.settings.zone)
    bench.add_evidence(spans)
    return len(spans)
