"""Names the type that `Workbench.timeline` returns."""

from inspector.triage.catalog.totals import Timeline

__all__ = ["Timeline"]
