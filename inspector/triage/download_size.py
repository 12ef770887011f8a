"""Works out how much a check will download, before it begins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from inspector.origins.base import OriginError
from inspector.origins.registry import open_origin
from inspector.triage.catalog.selection import Selection
from inspector.triage.evidence.origin_object import find_object
from inspector.triage.job import Job


def bytes_to_download(selection: Selection, numbers: Sequence[int], job: Job) -> int:
    """Go by the origin's own listing, else by the sizes that the records give."""

    def objects() -> Iterator[tuple[object, str, int]]:
        for row in selection.rows(numbers):
            if isinstance(found := find_object(row.entry, job), tuple) and found[0].remote:
                yield *found, row.size or 0

    if job.origin is not None:
        origin = open_origin(job.origin)
        try:
            listed = origin.total_size(address for at, address, _ in objects() if at is origin)
        except OriginError:
            listed = None  # each entry will say what is wrong with the origin
        if listed is not None:
            return listed
    return sum(size for _, _, size in objects())
