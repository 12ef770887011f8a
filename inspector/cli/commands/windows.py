"""`windows` lists, adds and removes the spans of time in which entries are suspect."""

from __future__ import annotations

import time
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.commands.check import run_check
from inspector.cli.output import print_records, print_table, say, tell
from inspector.model.errors import UsageError
from inspector.model.query import Query, window_id
from inspector.model.text import as_utf8, count
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output
from inspector.workbench.reports.provenance import window_span

_COLUMNS = ("id", "start", "end", "entries", "reason")


@shared.path_command
@click.option("--add", is_flag=True, help="Save the span from --since to --until (or now).")
@shared.time_options
@click.option("--reason", metavar="TEXT", help="Why, for --add.")
@click.option("--last-boot", is_flag=True, help="Save the time before this machine last started.")
@click.option("--from-log", metavar="FILE", help="Find unfinished transfers in an agent's log.")
@click.option("--start", metavar="REGEX", help="Matches a log line that starts a transfer.")
@click.option("--finish", metavar="REGEX", help="Matches one that ends it. Group 1 pairs the two.")
@click.option("--remove", multiple=True, metavar="ID", help="Forget a window.")
@shared.format_and_store_options
def windows(path: str, output: str, **options: Any) -> None:
    """List, add or remove interruption windows."""
    settings = shared.settings_of(path, options)
    since, until = shared.span_of(options, settings)
    if options["add"] and since is None and not options["last_boot"]:
        raise UsageError("--add needs --since.", hint='For example: --add --since "2h ago".')
    if not options["add"] and (since, until) != (None, None):
        raise UsageError("--since and --until give a new window.", hint="Say --add too.")
    changing = any(options[name] for name in ("add", "last_boot", "from_log", "remove"))
    with Workbench(settings, reuse=True) as bench:
        if changing and not (options["last_boot"] and bench.info.family == "content"):
            bench.load()
        else:
            run_check(bench, changed_only=True)
        tell(output, *_make_changes(bench, options, since, until))
        if changing and not bench.has_origin and bench.count(Query(untimed=True)):
            run_check(bench, changed_only=True)  # Such entries are dated by their files.
        _print(bench, output)


def _make_changes(
    bench: Workbench, options: shared.Options, since: float | None, until: float | None
) -> list[str]:
    """Returns a sentence for each change. An unknown window is refused before any is made."""
    unwanted = [bench.window(window_id(text)).id for text in options["remove"]]
    messages = []
    if log := options["from_log"]:
        unfinished = bench.add_from_log(log, options["start"], options["finish"])
        messages.append(f"{count(unfinished, 'transfer')} started and never finished.")
    if options["last_boot"]:
        boot = bench.last_boot()
        messages.append(f"Added W{bench.add_window(boot.start, boot.end, boot.reason).id}.")
    if since is not None:
        reason = as_utf8(options["reason"] or "added by hand")
        added = bench.add_window(since, time.time() if until is None else until, reason)
        messages.append(f"Added W{added.id}.")
    messages += [f"Removed W{bench.remove_window(one).id}." for one in dict.fromkeys(unwanted)]
    return messages


def _print(bench: Workbench, output: str) -> None:
    held = {w.id: bench.count(Query(windows=frozenset({w.id}))) for w in bench.windows()}
    if output != "table":
        listed = (json_output.window_record(w) | {"entries": held[w.id]} for w in bench.windows())
        print_records(output, "windows", _COLUMNS, listed)
    elif held:
        zone = bench.settings.zone
        rows = (
            (f"W{w.id}", window_span(w, zone), f"{held[w.id]:,}", w.reason) for w in bench.windows()
        )
        print_table(("WINDOW", "WHEN", "ENTRIES", "WHY"), rows, right=["ENTRIES"])
    else:
        say("No windows. Add one with --add --since TIME --until TIME.")
