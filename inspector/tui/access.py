"""Lets a widget reach the console without importing it."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from textual.dom import DOMNode

    from inspector.tui.app import Console
    from inspector.tui.jobs import Jobs
    from inspector.workbench.bench import Workbench


def console_of(node: DOMNode) -> Console:
    return cast("Console", node.app)


def jobs_of(node: DOMNode) -> Jobs:
    return console_of(node).session.jobs


def why_no_repair(bench: Workbench) -> str:
    """Empty if the store may be repaired."""
    if bench.settings.read_only:
        return "The console was opened with --read-only, so it changes nothing."
    return bench.info.check_only
