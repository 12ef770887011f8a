"""Audits how a store is written, from its checked entries and by watching its writer at work."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from inspector.model.query import Query
from inspector.model.text import count, mask_urls
from inspector.model.typed_times import local_time
from inspector.model.verdict import Cause, Verdict
from inspector.probes.audit.findings import KEPT, Finding, Habit, read_entries, read_index
from inspector.probes.audit.observer import Write, WriterObserver
from inspector.workbench.bench import Workbench
from inspector.workbench.reports import json_output

_SHOWN = 5


def audit(bench: Workbench, observer: WriterObserver | None = None) -> list[Finding]:
    """List the findings. Those that have done harm come first."""
    causes = bench.checker.setup.past_results.causes_seen()
    found = list(
        read_entries(
            bench.rows(bench.select(Query())),
            earlier_cause=lambda row: causes.get(row.entry.id),
            has_relapsed=bench.has_relapsed,
            own_expected=not bench.settings.expected,
        )
    )
    if observer and (seen := _observed(bench, observer.writes)):
        others = [key for one in found if one.habit is Habit.PREMATURE for key in one.keys]
        keys = list(dict.fromkeys([*(write.entry.key for write in seen), *others]))
        proof = f"{seen[0].entry.key}: {seen[0].story}"
        found = [one for one in found if one.habit is not Habit.PREMATURE]
        found.append(Finding(Habit.PREMATURE, proof, True, keys[:KEPT], len(keys)))
    damaged = bench.rows(bench.select(Query(verdicts=frozenset({Verdict.DAMAGED}))))
    torn = next((row for row in damaged if row.entry.flaw), None)
    found += read_index(bench.info, torn, observer.rewrites_in_place if observer else 0)
    found += _sharing(bench)
    return sorted(found, key=lambda one: (not one.harmed, list(Habit).index(one.habit)))


def _observed(bench: Workbench, writes: Sequence[Write]) -> list[Write]:
    """List the premature writes. Where no file grew, the later check knows the true size."""
    rows = {row.entry.id: row for row in bench.rows(bench.numbers_of(w.entry.id for w in writes))}
    for write in writes:
        row = rows.get(write.entry.id)
        origin = row and row.evidence and row.evidence.origin
        same = row and row.entry.recorded == write.entry.recorded
        if same and origin and origin.prefix_bytes is not None and not write.premature:
            write.arrived, write.whole = origin.prefix_bytes, origin.size
    return [write for write in writes if write.premature]


def _sharing(bench: Workbench) -> Iterator[Finding]:
    writers = bench.writers(fresh=True)
    swapped = bench.select(Query(causes=frozenset({Cause.SWAPPED})))
    if writers.shared or writers.deleted or swapped:
        keys = [row.key for row in bench.rows(swapped[:KEPT])]
        harmed = bool(swapped or writers.deleted)
        yield Finding(Habit.SHARED, " ".join(writers.lines()), harmed, keys, len(swapped))


def blind_spots(bench: Workbench) -> list[str]:
    summary = bench.summary()
    unsure = summary.unconfirmed + summary.unverifiable + summary.counts[Verdict.SUSPECT]
    if not unsure or bench.has_origin:
        return []
    return [f"Nothing confirms {count(unsure, 'entry')}: with an origin, more may come to light."]


def lines_of(finding: Finding) -> list[str]:
    more = f" and {finding.entries - _SHOWN:,} more" if finding.entries > _SHOWN else ""
    named = [f"Entries: {', '.join(finding.keys[:_SHOWN])}{more}"] if finding.keys else []
    return [mask_urls(line) for line in (finding.proof, *named, f"Fix: {finding.habit.fix}")]


def title_of(finding: Finding) -> str:
    return f"X {finding.habit.title}" if finding.harmed else f"~ {finding.habit.title} (a risk)"


def audit_lines(bench: Workbench) -> list[tuple[str, list[str]]]:
    """Give titles with their lines, for a screen."""
    sections = [(title_of(finding), lines_of(finding)) for finding in audit(bench)]
    sections = sections or [(". No finding", ["Nothing shows the store to be written unsafely."])]
    if unseen := blind_spots(bench):
        sections.append(("Not seen", unseen))
    return sections


def finding_record(finding: Finding) -> json_output.Record:
    return {
        "finding": finding.habit.slug,
        "title": finding.habit.title,
        "harmed": finding.harmed,
        "proof": json_output.text(finding.proof),
        "count": finding.entries,
        "entries": list(map(json_output.text, finding.keys)),
        "fix": finding.habit.fix,
    }


def observe_writer(
    bench: Workbench,
    seconds: float,
    should_stop: Callable[[], bool],
    *,
    on_ready: Callable[[], None],
    on_write: Callable[[str], None],
) -> WriterObserver:
    """Watch for `seconds`, or until `should_stop`. `on_write` gets a line for each write."""
    with closing(WriterObserver(bench.store)) as observer:
        on_ready()
        deadline = time.monotonic() + seconds
        while not should_stop() and (started := time.monotonic()) < deadline:
            for write in observer.look():
                at = local_time(write.at, bench.settings.zone, "%H:%M:%S.%f")[:-3]
                on_write(f"{at} {'X' if write.premature else '.'} {write.entry.key}: {write.story}")
            time.sleep(max(0.005, time.monotonic() - started))
    return observer
