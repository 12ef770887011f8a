"""A short way through the commonest case: a small file that has its hash, with no origin to ask.

It gives what `examine` and `judge` would, at a fraction of the cost per entry, and leaves
anything else to them. `tests/triage/test_large_stores.py` holds the two ways equal.
"""

from __future__ import annotations

import os
import stat
import time
from io import BytesIO
from typing import cast

from inspector.content.formats import inspect_format
from inspector.content.hashing import CHUNK, constructor
from inspector.model.entry import Entry, Trait
from inspector.model.evidence import Evidence, Reading
from inspector.system.files import READ_FLAGS, stamp_of
from inspector.triage.catalog.codec import pack, to_column
from inspector.triage.catalog.columns import OK, Flag, Result
from inspector.triage.evidence.cached_copy import format_name, needs_decompressing
from inspector.triage.job import RECORDED, Heartbeat, Job

_NOT_PLAIN = Trait.TEMPORARY | Trait.LAPSED | Trait.VERBATIM
_THOROUGH, _SHALLOW = Flag.COPY, Flag.COPY | Flag.SHALLOW


def check_plainly(number: int, entry: Entry, job: Job, heartbeat: Heartbeat) -> Result | None:
    """None if the entry is not plain, or not plainly `ok`. Not for an origin or --deep."""
    path, recorded, traits = entry.path, entry.recorded, entry.traits
    if not path or not recorded or traits & _NOT_PLAIN or path in job.busy:
        return None
    given = bool(traits & Trait.GIVEN)
    if entry.flaw or entry.expected or entry.cell or entry.recipe or entry.other_hashes:
        return None
    settled = None if recorded.algorithm else job.settled(RECORDED, recorded)
    recorded = settled or recorded
    try:
        hasher, status = constructor(recorded.algorithm)(), os.stat(path)
        size, mtime = status.st_size, status.st_mtime
        written = mtime if entry.written_at is None else entry.written_at
        if size > CHUNK or size < (entry.size or 0) or not stat.S_ISREG(status.st_mode):
            return None
        if job.windows and not given and job.in_window(written):
            return None
        descriptor = os.open(path, READ_FLAGS)
        try:
            data = os.read(descriptor, size + 1)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return None
    hasher.update(data)
    if len(data) != size or hasher.hexdigest() != recorded.hex:
        return None
    shape, thorough = None, False
    if traits & Trait.DOWNLOAD and not given:
        thorough = needs_decompressing(entry, size)
        shape = inspect_format(BytesIO(data), format_name(entry), size, decompress=thorough)
        if shape and shape.cause:
            return None
    heartbeat.beat(size)
    now, stamp = time.time(), stamp_of(status)
    reading = Reading((recorded,), size, mtime, stamp, status.st_nlink, "", shape)
    evidence = pack(Evidence(now, reading, settled, thorough))
    confirmed, flags = int(given or shape is not None), _THOROUGH if thorough else _SHALLOW
    fields = number, OK, None, confirmed, flags, None, to_column(path), size, written, stamp
    return cast(Result, (*fields, now, evidence))
