"""Exports the types in which the workbench describes entries and a running check."""

from __future__ import annotations

from inspector.triage.catalog.rows import Row
from inspector.triage.catalog.selection import CancelledError
from inspector.triage.catalog.totals import Summary, Timeline
from inspector.triage.progress import Phase, Progress

__all__ = ["CancelledError", "Phase", "Progress", "Row", "Summary", "Timeline"]
