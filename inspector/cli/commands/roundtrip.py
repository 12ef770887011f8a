"""`roundtrip`: why what was stored does not come back."""

from __future__ import annotations

import json
from collections.abc import Iterator

import click

from inspector.cli import options as shared
from inspector.cli.output import print_table, remark, say
from inspector.model.errors import UsageError
from inspector.model.text import byte_size, count
from inspector.model.typed_times import iso_utc, parse_duration
from inspector.probes.roundtrip.experiment import Method, Stage, Through
from inspector.probes.roundtrip.identity import EngineFacts
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output
from inspector.workbench.roundtrip import Diagnosis, diagnose
from inspector.workbench.settings import Settings

_LONGEST_TIMEOUT = 3600


@click.command(cls=shared.Command)
@shared.path_argument
@click.option("--engine", metavar="BIN", help="Also probe through this engine.")
@click.option("--engine-hash", metavar="SHA256", help="The hash that the engine should have.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["table", "json"]),
    default="table",
    metavar="FORMAT",
    help="table or json.",
)
@shared.rare(
    "--processes",
    type=click.IntRange(2, 32),
    default=Method.processes,
    metavar="N",
    help="How many probe at once (4).",
)
@shared.rare("--timeout", default="30s", metavar="TIME", help="For each run of the engine (30s).")
@shared.rare("--kind", metavar="KIND", help="The kind of store, if the guess is wrong.")
def roundtrip(
    path: str,
    engine: str | None,
    engine_hash: str | None,
    output: str,
    processes: int,
    timeout: str,
    kind: str | None,
) -> int:
    """Find out why stored bytes come back different.

    Probes go to a scratch copy, never into the store. The conclusion is one of: transient, engine,
    store, concurrency, disk, inconclusive (the engine stored nothing), no fault found. Exits 0 for
    the last, 3 if inconclusive, and 1 for the others.
    """
    if engine_hash is not None and engine is None:
        raise UsageError("--engine-hash needs --engine.", hint="Name the binary to compare.")
    if not 0 < (seconds := parse_duration(timeout)) <= _LONGEST_TIMEOUT:
        raise UsageError(f"Cannot use --timeout {timeout}.", hint="Give up to an hour, as 30s.")
    with Workbench(Settings(path, kind=kind)) as bench:
        diagnosis = diagnose(bench, Method(engine, processes, seconds), engine_hash)
        store = {"kind": bench.store.kind, "path": json_output.text(path)}
    if diagnosis.engine and diagnosis.engine.unsaved:
        remark(f"Warning: {diagnosis.engine.unsaved}")
    if output == "json":
        print(json.dumps({"schema": json_output.SCHEMA, "store": store, **diagnosis.record()}))
    else:
        _print(path, diagnosis)
    return diagnosis.exit_code


def _print(path: str, diagnosis: Diagnosis) -> None:
    real = diagnosis.real
    say(f"{path}: {count(real.entries, 'entry')} checked, {real.faults:,} with a fault.")
    for line in diagnosis.writers.activity():
        say(line)
    if diagnosis.engine:
        say(*_engine_lines(diagnosis.engine))
    if stages := diagnosis.results.stages:
        say()
        headers = ("THROUGH", "STORE", "PROCESSES", "PROBES", "RESULT")
        print_table(headers, map(_row, stages), right=["PROCESSES", "PROBES"])
    say()
    for gap in diagnosis.untested:
        say(f"Not tested: {gap}")
    say(f"Conclusion: {diagnosis.conclusion}")
    for reason in diagnosis.reasons:
        also = "" if reason.conclusion is diagnosis.conclusion else f"Also ({reason.conclusion}): "
        say(f"  {also}{reason.proof}")
    for step in diagnosis.advice:
        say(f"Next: {step}")


def _engine_lines(engine: EngineFacts) -> Iterator[str]:
    now, last = engine.identity, engine.last_seen
    yield f"Engine: {now.path}, {byte_size(now.size)}, modified {iso_utc(now.mtime)}"
    yield f"  sha256:{now.sha256}"
    if engine.expected:
        yield f"  It {'differs from' if engine.unexpected else 'matches'} --engine-hash."
    if last and engine.changed:
        yield f"  It differs from the one last seen, at {iso_utc(last.seen_at)}: {last.path}"
        yield f"  sha256:{last.sha256}"


def _row(stage: Stage) -> tuple[object, ...]:
    failed, declined = len(stage.failed), len(stage.trips) - stage.stored
    result = f"{failed} failed, {len(stage.lasting)} again on retry" if failed else "passed"
    if not stage.stored:
        result = "not tested: none was stored"
    elif declined:
        result = f"{result if failed else f'{stage.stored} passed'}; {declined} not stored"
    alone = stage.processes == 1
    store = ("copy" if alone else "shared") if stage.shared else ("new" if alone else "isolated")
    store = "" if stage.through is Through.FILES else store
    return stage.through, store, stage.processes, len(stage.trips), result
