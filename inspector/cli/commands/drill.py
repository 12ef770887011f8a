"""`drill` interrupts an agent in five ways, and looks into its cache after each."""

from __future__ import annotations

import signal
import sys
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.output import print_records, say
from inspector.model.typed_times import parse_duration
from inspector.model.verdict import EXIT_FAULT, EXIT_OK
from inspector.workbench.drill import trials
from inspector.workbench.process import handling

_COLUMNS = ("trial", "result", "proof")


@shared.path_command
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND {url}")
@click.option("--timeout", default="30s", metavar="TIME", help="For each run of the agent (30s).")
@shared.format_and_store_options
def drill(path: str, command: tuple[str, ...], timeout: str, output: str, **options: Any) -> int:
    """Test an agent as a black box, by interrupting its downloads.

    COMMAND must download {url} through the scratch cache at PATH. It is run through five trials:
    a clean download, a connection cut midway, the agent killed midway, the object changed under
    the same name, and two copies at once. Exits 1 if any fails.
    """
    settings, done = shared.settings_of(path, options), []
    # The agent runs in its own session, so a signal must leave us the time to end it.
    with handling((signal.SIGTERM, signal.SIGHUP), signal.default_int_handler):
        for trial in trials(settings, command, parse_duration(timeout)):
            done.append(trial)
            if output == "table":
                say(f"{trial['result'].upper()}  {trial['title']}", f"      {trial['proof']}")
                sys.stdout.flush()
    passed = [trial for trial in done if trial["passed"]]
    if output == "table":
        say("", f"{len(passed)} of {len(done)} trials passed.")
    else:
        print_records(output, "trials", _COLUMNS, done, {"passed": passed == done})
    return EXIT_OK if passed == done else EXIT_FAULT
