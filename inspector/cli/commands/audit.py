"""`audit`: how a store gets written, from its evidence or as it happens."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.commands.check import run_check
from inspector.cli.output import is_read, print_records, remark, say
from inspector.model.typed_times import local_time, parse_duration
from inspector.model.verdict import EXIT_FAULT, EXIT_OK
from inspector.probes.audit.observer import WriterObserver
from inspector.workbench import audit as auditing
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output

_COLUMNS = ("finding", "harmed", "count", "proof", "fix")


@click.command(cls=shared.Command)
@shared.path_argument
@click.option("--watch", is_flag=True, help="First observe the live writer, until Ctrl-C.")
@click.option("--duration", metavar="TIME", help="Observe for so long, as 30s.")
@shared.format_option
@shared.store_options
def audit(path: str, watch: bool, duration: str | None, output: str, **options: Any) -> int:
    """Find out how a store gets written, and how to fix that.

    Exits 1 if a finding has done harm, and 0 if there are only risks.
    """
    seconds = parse_duration(duration) if duration else float("inf")
    with Workbench(shared.settings_of(path, options)) as bench:
        tell = say if output == "table" else remark
        observer = _observe(bench, seconds, tell) if watch or duration else None
        run_check(bench)
        findings, unseen = auditing.audit(bench, observer), auditing.blind_spots(bench)
    if output == "table":
        for finding in findings:
            say(auditing.title_of(finding), *(f"    {s}" for s in auditing.lines_of(finding)), "")
        for line in unseen + ["Nothing shows the store to be written unsafely."] * (not findings):
            say(line)
    else:
        document = {"schema": json_output.SCHEMA, "not_seen": unseen}
        listed = map(auditing.finding_record, findings)
        print_records(output, _COLUMNS, listed, document, "findings")
    return EXIT_FAULT if any(finding.harmed for finding in findings) else EXIT_OK


def _observe(bench: Workbench, seconds: float, tell: Callable[[str], None]) -> WriterObserver:
    stop = threading.Event()
    before = {n: signal.signal(n, lambda *_: stop.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        with closing(WriterObserver(bench.store)) as observer:
            remark(f"Watching {bench.settings.path}. Run its writer now; Ctrl-C ends the watch.")
            deadline, pause = time.monotonic() + seconds, 0.0
            while is_read() and not stop.wait(pause) and (started := time.monotonic()) < deadline:
                for write in observer.look():
                    at = local_time(write.at, bench.settings.zone, "%H:%M:%S.%f")[:-3]
                    mark = "X" if write.premature else "."
                    tell(f"{at} {mark} {write.entry.key}: {write.story}")
                    sys.stdout.flush()
                pause = max(0.005, time.monotonic() - started)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return observer
