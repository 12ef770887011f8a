"""`benefit` measures whether a cache is worth keeping."""

from __future__ import annotations

from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.output import print_json, print_records, say
from inspector.workbench.bench import Workbench
from inspector.workbench.benefit import weigh


@shared.path_command
@click.option(
    "--sample", type=click.IntRange(1), default=20, metavar="N", help="Entries to time (20)."
)
@shared.format_and_store_options
def benefit(path: str, sample: int, output: str, **options: Any) -> None:
    """Measure whether a cache is worth keeping."""
    with Workbench(shared.settings_of(path, options)) as bench:
        found = weigh(bench, sample)
    if output == "table":
        for label, value in found.measured():
            say(f"{label:16}{value}")
        say("", *(f"Not measured. {gap}" for gap in found.unmeasured()), found.answer)
    elif output == "json":
        print_json(found.record())
    else:
        record = found.record() | {"not_measured": " ".join(found.unmeasured())}
        print_records(output, "benefit", list(record), [record])
