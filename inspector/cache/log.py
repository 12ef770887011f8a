"""Keeps the transfer log: a row before the first byte, and its outcome after the last."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from inspector.cache import layout, owners, schema
from inspector.cache.index import Index
from inspector.cache.records import LoggedTransfer
from inspector.system.processes import own_mark

OPEN = "outcome IS NULL"
INTERRUPTED = "outcome IN ('cut', 'killed')"
_KEPT = 10_000
"""This many of the last transfers are kept. Interruptions are kept for good."""


def start(index: Index, object_id: str, at: float) -> int:
    with index.writing() as database:
        cursor = database.execute(
            "INSERT INTO transfers (object_id, started_at, host, pid, process)"
            " VALUES (?, ?, ?, ?, ?)",
            (object_id, at, owners.host_name(), os.getpid(), own_mark()),
        )
        number = cursor.lastrowid or 0
        database.execute(
            "DELETE FROM transfers WHERE id <= ? AND outcome IN ('stored', 'failed', 'rejected')",
            (number - _KEPT,),
        )
    return number


def end(index: Index, number: int, outcome: str, received: int | None, at: float) -> None:
    """Call this only inside `Index.writing`."""
    index.database.execute(
        "UPDATE transfers SET outcome = ?, received = ?, ended_at = ? WHERE id = ?",
        (outcome, received, at, number),
    )


def killed(root: str, unfinished: Iterable[LoggedTransfer]) -> dict[int, LoggedTransfer]:
    """The transfers whose process is gone, each ended at the time of its last byte.

    Read the log again before believing it: a process may have finished and left since.
    """
    found = {}
    for transfer in unfinished:
        last_sign, received = transfer.started_at, None
        with suppress(OSError):
            status = os.stat(layout.part_path(root, transfer.id))
            last_sign, received = max(last_sign, status.st_mtime), status.st_size or None
        if owners.is_dead(transfer, last_sign):
            found[transfer.id] = transfer._replace(
                outcome="killed", ended_at=last_sign, received=received
            )
    return found


def sweep(index: Index) -> None:
    """Log the transfers that were killed, then remove what they left."""
    if dead := killed(index.root, schema.transfers(index.database, OPEN)):
        with index.writing() as database:
            for transfer in schema.transfers(database, OPEN):
                if last := dead.get(transfer.id):
                    end(index, last.id, "killed", last.received, last.ended_at or time.time())
                    index.remove_if_unused(transfer.blake3 or "")
    # A file is made after its row, so list the files first.
    with suppress(OSError):
        parts = set(layout.parts(index.root))
        for number in parts - {each.id for each in schema.transfers(index.database, OPEN)}:
            with suppress(OSError):
                os.unlink(layout.part_path(index.root, number))
