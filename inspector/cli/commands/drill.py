"""`drill`: interrupt an agent five ways, and look into its cache after each."""

from __future__ import annotations

import os
import signal
import sys
from dataclasses import asdict
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.output import print_records, say
from inspector.model.typed_times import parse_duration
from inspector.model.verdict import EXIT_FAULT, EXIT_OK
from inspector.probes.drill.inspection import Cache
from inspector.probes.drill.trials import run_drill
from inspector.workbench.opening import store_options
from inspector.workbench.profile import with_profile
from inspector.workbench.reports import json_output

_RESULTS = {True: "pass", False: "fail", None: "skip"}
_COLUMNS = ("trial", "result", "proof")


@click.command(cls=shared.Command)
@shared.path_argument
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND {url}")
@click.option("--timeout", default="30s", metavar="TIME", help="For each run of the agent (30s).")
@shared.format_option
@shared.store_options
def drill(path: str, command: tuple[str, ...], timeout: str, output: str, **options: Any) -> int:
    """Test an agent as a black box, by interrupting its downloads.

    COMMAND must download {url} through the scratch cache at PATH. It is run through five trials:
    a clean download, a connection cut midway, the agent killed midway, the object changed under
    the same name, and two copies at once. Exits 1 if any fails.
    """
    settings = with_profile(shared.settings_of(path, options))
    cache = Cache(os.path.abspath(path), store_options(settings), settings.kind)
    # The agent has a session of its own, so it ends only if we get to end it.
    before = {
        n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGTERM, signal.SIGHUP)
    }
    outcomes = []
    try:
        for outcome in run_drill(cache, command, parse_duration(timeout)):
            outcomes.append(outcome)
            if output == "table":
                say(
                    f"{_RESULTS[outcome.passed].upper()}  {outcome.title}", f"      {outcome.proof}"
                )
                sys.stdout.flush()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    passed = sum(bool(outcome.passed) for outcome in outcomes)
    if output == "table":
        say("", f"{passed} of {len(outcomes)} trials passed.")
    else:
        listed = (
            asdict(one) | {"result": _RESULTS[one.passed], "proof": json_output.text(one.proof)}
            for one in outcomes
        )
        document = {"schema": json_output.SCHEMA, "passed": passed == len(outcomes)}
        print_records(output, _COLUMNS, listed, document, "trials")
    return EXIT_OK if passed == len(outcomes) else EXIT_FAULT
