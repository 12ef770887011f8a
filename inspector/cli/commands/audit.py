"""`audit` finds out how a store gets written, from its evidence or as it happens."""

from __future__ import annotations

import signal
import sys
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.commands.check import run_check
from inspector.cli.output import is_read, print_records, remark, say, tell
from inspector.model.typed_times import parse_duration
from inspector.model.verdict import EXIT_FAULT, EXIT_OK
from inspector.workbench import audit as auditing
from inspector.workbench.audit import observe_writer
from inspector.workbench.bench import Workbench
from inspector.workbench.process import noting

_COLUMNS = ("finding", "harmed", "count", "proof", "fix")


@shared.path_command
@click.option("--watch", is_flag=True, help="First observe the live writer, until Ctrl-C.")
@click.option("--duration", metavar="TIME", help="Observe for so long, as 30s.")
@shared.format_and_store_options
def audit(path: str, watch: bool, duration: str | None, output: str, **options: Any) -> int:
    """Find out how a store gets written, and how to fix that.

    Exits 1 if a finding has done harm, and 0 if there are only risks.
    """
    seconds = parse_duration(duration) if duration else float("inf")
    observer = None

    def show(line: str) -> None:
        tell(output, line)
        sys.stdout.flush()

    with Workbench(shared.settings_of(path, options)) as bench:
        if watch or duration:
            ready = f"Watching {path}. Run its writer now; Ctrl-C ends the watch."
            with noting((signal.SIGINT, signal.SIGTERM)) as received:
                observer = observe_writer(
                    bench,
                    seconds,
                    lambda: bool(received) or not is_read(),
                    on_ready=lambda: remark(ready),
                    on_write=show,
                )
        run_check(bench)
        findings, unseen = auditing.audit(bench, observer), auditing.blind_spots(bench)
    if output == "table":
        for finding in findings:
            say(auditing.title_of(finding), *(f"    {s}" for s in auditing.lines_of(finding)), "")
        say(*unseen)
        if not findings:
            say("Nothing shows the store to be written unsafely.")
    else:
        listed = map(auditing.finding_record, findings)
        print_records(output, "findings", _COLUMNS, listed, {"not_seen": unseen})
    return EXIT_FAULT if any(finding.harmed for finding in findings) else EXIT_OK
