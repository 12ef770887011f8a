"""The page that audits how the store gets written."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from inspector.tui.context import Context
from inspector.tui.pages.page import TextPage
from inspector.tui.text import DOUBT, FAULT, GOOD, HEADING, from_home, say
from inspector.tui.widgets.prose import BLANK, Paragraph
from inspector.workbench.audit import audit_lines
from inspector.workbench.bench import Workbench

_TITLES = {"X": f"bold {FAULT}", "~": f"bold {DOUBT}", ".": f"bold {GOOD}"}


def audit_page(context: Context) -> TextPage:
    bench, title = context.bench, "Audit: how this store gets written"
    return TextPage(
        context, title, lambda: islice(_audit(bench), 1, None), state=lambda: bench.is_checked
    )


def _audit(bench: Workbench) -> Iterator[Paragraph]:
    """Each section begins with a blank line. The page leaves out the first."""
    if not bench.is_checked:
        yield from (BLANK, say("The check has not finished, so this may change.", DOUBT))
    for title, lines in audit_lines(bench):
        yield from (BLANK, say(title, _TITLES.get(title[:1], HEADING)))
        yield from ((say("  "), say(from_home(line))) for line in lines)
