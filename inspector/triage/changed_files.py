"""Finds, without reading them, the files that changed after they were checked."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from inspector.model.evidence import FailureKind
from inspector.system.files import stamp_at
from inspector.triage.catalog.codec import from_column, unpack_evidence
from inspector.triage.catalog.columns import Flag
from inspector.triage.catalog.selection import Selection


def changed_files(
    selection: Selection, condition: str, values: Sequence[object], *, at_origin: bool
) -> array[int]:
    """Among those that fit `condition`. `at_origin`: a copy's object in a folder counts too."""
    evidence = f"SELECT evidence FROM blobs b WHERE b.n = e.n AND flags & {Flag.COPY}"
    # Bytes in a database have no stamp of their own: see `Checker.sweep_cells`.
    page = f"""SELECT n, path, stamp, ({evidence if at_origin else "NULL"}) FROM entries e
               WHERE {condition} AND n > ? AND path NOT NULL AND NOT flags & {Flag.CELL}
               ORDER BY n LIMIT 20000"""
    changed, after = array("q"), 0
    while rows := selection.fetch(page, [*values, after]):
        after = rows[-1][0]
        changed.extend(
            number
            for number, path, stamp, seen in rows
            if stamp_at(from_column(path)) != stamp or (seen and _object_changed(seen))
        )
    return changed


def _object_changed(blob: bytes) -> bool:
    evidence = unpack_evidence(blob)
    if (origin := evidence.origin) and origin.stamp:
        return stamp_at(origin.address) != origin.stamp
    absent = evidence.origin_obstacle
    return bool(absent and absent.kind is FailureKind.ABSENT and stamp_at(absent.address))
