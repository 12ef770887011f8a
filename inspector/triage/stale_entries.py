"""Keeps an entry that was once seen stale so, until its record changes.

Often only the index's mtime shows that an object changed later, and saving the index hides that.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from msgspec.structs import replace

from inspector.model.case import Case
from inspector.model.entry import Entry
from inspector.model.evidence import Side
from inspector.model.verdict import Verdict
from inspector.triage.catalog.columns import Result, result_of, unpack_entry, unpack_evidence
from inspector.triage.setup import Setup

_RECORD_DIFFERS = {Verdict.STALE, Verdict.POISONED, Verdict.MISMATCH}


def keep_stale(setup: Setup, faults: Sequence[Result]) -> list[Result]:
    """Save the changes that these faults show, and judge the others again by those saved."""
    differing = {fault.number: fault for fault in faults if fault.verdict in _RECORD_DIFFERS}
    if not differing:
        return list(faults)
    known, seen, amended = setup.past_results.stale(), set(), {}
    for number, packed in setup.catalog.packed_entries(differing):
        entry = unpack_entry(packed)
        if not entry.recorded:
            continue
        record, evidence = _record_of(entry), unpack_evidence(differing[number].evidence)
        case = Case(entry, evidence)
        if change := case.change:
            reading, _ = change
            seen.add((entry.id, case.side_of(reading).value, record))
        elif sides := tuple(side for side in Side if (entry.id, side, record) in known):
            amended[number] = result_of(number, entry, replace(evidence, seen_changed=sides))
    setup.past_results.note_stale(seen - known)
    return [amended.get(fault.number, fault) for fault in faults]


def _record_of(entry: Entry) -> str:
    """An owner writes these fields when it records an object, and not when it only saves."""
    digest = entry.recorded and entry.recorded.hex
    return json.dumps([digest, entry.written_at, entry.object_mtime, entry.etag, entry.version])
