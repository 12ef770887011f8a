"""`report` prints an incident report in Markdown."""

from __future__ import annotations

from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.commands.check import run_check
from inspector.workbench.bench import Workbench
from inspector.workbench.postmortem import incident_report


@shared.path_command
@shared.rare("--format", "output", type=click.Choice(["markdown"]), help="Always Markdown.")
@shared.store_options
def report(path: str, **options: Any) -> None:
    """Check, and print an incident report in Markdown."""
    with Workbench(shared.settings_of(path, options)) as bench:
        run_check(bench)
        print(incident_report(bench), end="")
