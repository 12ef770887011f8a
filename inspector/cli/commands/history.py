"""`undo`, `history` and `purge`. They work from the journal, even if the store no longer opens."""

from __future__ import annotations

import os
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.output import print_records, print_table, say, warn
from inspector.cli.repair_progress import following, print_results
from inspector.model.errors import RepairError, StoreError
from inspector.model.run import Outcome, Run
from inspector.model.text import byte_size, count
from inspector.model.verdict import EXIT_FAULT, EXIT_OK
from inspector.workbench.history import History, find_run, left_by_undo, repaired_of_all
from inspector.workbench.reports import json_output
from inspector.workbench.reports.provenance import moment

_RUN_COLUMNS = ("id", "started_at", "user", "state", "quarantine_bytes", "quarantine")
_RESULT_COLUMNS = ("key", "verdict", "remedy", "outcome", "detail")

_run_argument = click.argument("run", type=click.IntRange(1), required=False)


def _history_of(path: str, options: shared.Options) -> History:
    past = History(shared.settings_of(path, options))
    if not past.runs() and not os.path.lexists(path):
        raise StoreError(f"{path} does not exist, and has no repairs.", hint="Check the spelling.")
    return past


def _print_run(run: Run, output: str) -> None:
    if output == "table":
        print_results(run)
    else:
        record = json_output.run_record(run)
        print_records(output, "entries", _RESULT_COLUMNS, record.pop("entries"), record)


@shared.path_command
@_run_argument
@click.option("--yes", "-y", is_flag=True, help="Undo it. Without this nothing is changed.")
@shared.format_and_store_options
def undo(path: str, run: int | None, yes: bool, output: str, **options: Any) -> int:
    """Reverse the last repair, or the repair RUN.

    Whatever the cache's owner has written since is left as it is, and named.
    """
    past = _history_of(path, options)
    if not yes:
        chosen = find_run(past.runs(), run, past.target) if run else past.undoable()
        if chosen is None:
            raise RepairError(f"{path} has no repair to undo.", hint="history lists its repairs.")
        _print_run(chosen, output)
        if output == "table":
            print(f"\nNothing was changed. To undo it: {past.undo_command(chosen)}")
        return EXIT_OK
    with following() as observer:
        undone = past.undo(run, observer)
    _print_run(undone, output)
    left = left_by_undo(undone)
    if output == "table":
        restored = f"Repair {undone.id}: {count(undone.count(Outcome.UNDONE), 'entry')} restored"
        say("", f"{restored}, {left:,} left." if left else f"{restored}.")
    return EXIT_FAULT if left else EXIT_OK


@shared.path_command
@_run_argument
@shared.format_and_store_options
def history(path: str, run: int | None, output: str, **options: Any) -> None:
    """List a store's repairs, or the entries of the repair RUN."""
    past = _history_of(path, options)
    runs = past.runs()
    if run:
        _print_run(find_run(runs, run, past.target), output)
    elif output != "table":
        print_records(output, "runs", _RUN_COLUMNS, map(json_output.run_record, runs))
    elif runs:
        rows = (
            (
                one.id,
                moment(one.started_at, past.settings.zone),
                one.user,
                one.state,
                repaired_of_all(one),
                byte_size(one.quarantine_bytes),
            )
            for one in runs
        )
        print_table(("RUN", "STARTED", "USER", "STATE", "REPAIRED", "QUARANTINE"), rows)
        warn(output, past.warnings())
    else:
        say("No repairs.")


@shared.path_command
@_run_argument
@click.option("--yes", "-y", is_flag=True, help="Delete it. Without this nothing is changed.")
@shared.format_and_store_options
def purge(path: str, run: int | None, yes: bool, output: str, **options: Any) -> None:
    """Empty the quarantine for good: its repairs can no longer be undone."""
    past = _history_of(path, options)
    chosen = past.purgeable(run)
    if output != "table":
        freed = past.purge(run) if yes and chosen else 0
        numbers = {one.id for one in chosen}
        now = (json_output.run_record(one) for one in past.runs() if one.id in numbers)
        print_records(output, "runs", _RUN_COLUMNS, now, {"freed_bytes": freed})
    elif not chosen:
        say("The quarantine is empty.")
    elif yes:
        say(f"Freed {byte_size(past.purge(run))}.")
    else:
        held = byte_size(sum(one.quarantine_bytes for one in chosen))
        say(f"The quarantine holds {held} from {count(len(chosen), 'repair')}.")
        command = past.settings.lasting_command("purge", *([str(run)] if run else []), "--yes")
        print(f"Nothing was changed. To delete it for good: {command}")
