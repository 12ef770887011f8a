"""Exports the types in which `Workbench.go_live` reports changes to a store."""

from __future__ import annotations

from inspector.triage.feed import Change, Happening
from inspector.triage.watch.live import Live, Mode

__all__ = ["Change", "Happening", "Live", "Mode"]
