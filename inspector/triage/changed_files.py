"""Finds, without reading them, the files that changed after they were checked."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from inspector.model.evidence import FailureKind
from inspector.system.files import stamp_at
from inspector.triage.catalog.codec import unpack_evidence
from inspector.triage.setup import Setup


def changed_files(
    setup: Setup, among: Iterable[int] | None = None, *, only_ok: bool = False
) -> array[int]:
    """Look at these entries, or at all that were checked. An object in a folder origin counts."""
    stamps = setup.catalog.worklists.stamps(
        among, only_ok=only_ok, with_evidence=setup.origin_folder is not None
    )
    changed = (
        number
        for number, path, stamp, evidence in stamps
        if stamp_at(path) != stamp or (evidence and _origin_object_changed(evidence))
    )
    return array("q", changed)


def _origin_object_changed(packed: bytes) -> bool:
    evidence = unpack_evidence(packed)
    if (origin := evidence.origin) and origin.stamp:
        return stamp_at(origin.address) != origin.stamp
    absent = evidence.origin_obstacle
    return bool(absent and absent.kind is FailureKind.ABSENT and stamp_at(absent.address))
