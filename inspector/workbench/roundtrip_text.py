"""Describes the engine and the stages of a round-trip diagnosis, for a person."""

from __future__ import annotations

from collections.abc import Iterator

from inspector.model.text import byte_size
from inspector.model.typed_times import iso_utc
from inspector.probes.roundtrip.experiment import Method, Stage, Through
from inspector.probes.roundtrip.identity import EngineFacts

__all__ = ["STAGE_HEADERS", "Method", "engine_lines", "stage_row"]

STAGE_HEADERS = ("THROUGH", "STORE", "PROCESSES", "PROBES", "RESULT")


def engine_lines(engine: EngineFacts) -> Iterator[str]:
    now, last = engine.identity, engine.last_seen
    yield f"Engine: {now.path}, {byte_size(now.size)}, modified {iso_utc(now.mtime)}"
    yield f"  sha256:{now.sha256}"
    if engine.expected:
        yield f"  It {'differs from' if engine.unexpected else 'matches'} --engine-hash."
    if last and engine.changed:
        yield f"  It differs from the one last seen, at {iso_utc(last.seen_at)}: {last.path}"
        yield f"  sha256:{last.sha256}"


def stage_row(stage: Stage) -> tuple[object, ...]:
    return stage.through, _store_of(stage), stage.processes, len(stage.trips), _result_of(stage)


def _store_of(stage: Stage) -> str:
    if stage.through is Through.FILES:
        return ""
    if stage.processes == 1:
        return "copy" if stage.shared else "new"
    return "shared" if stage.shared else "isolated"


def _result_of(stage: Stage) -> str:
    if not stage.stored:
        return "not tested: none was stored"
    declined = len(stage.trips) - stage.stored
    rest = f"; {declined} not stored" if declined else ""
    if stage.failed:
        return f"{len(stage.failed)} failed, {len(stage.lasting)} again on retry{rest}"
    return f"{stage.stored} passed{rest}" if declined else "passed"
