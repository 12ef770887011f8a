"""Keeps our writing from harming a process that has a database's WAL open.

SQLite knows of other connections only by their locks. The first to come empties the -shm file, and
the last to go deletes it and the -wal. But a process loses its locks whenever it closes any
descriptor of the file, and is then overlooked.
"""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from inspector.model.errors import RepairError
from inspector.model.text import printable
from inspector.system.files import closing_descriptor, open_regular
from inspector.system.locks import is_locked, may_have_writer
from inspector.system.mounts import is_remote
from inspector.system.open_files import lasting_deletions, writers_of, writers_under
from inspector.system.sqlite.connect import READERS_BYTES, address_of, is_emptied
from inspector.system.sqlite.rwlock import turn_to_write

_ATTACHED_BYTE = (128, 1)
"""The range of the -shm file that each connection locks for as long as it maps that file."""
_LOOKS, _PAUSE_SECONDS = 8, 0.02
_UNSEEN = "A process of another user or container"
_STOP_IT = "Stop it, run the command again, and then start it anew."


def require_safe_to_write(path: str) -> None:
    """Raise `RepairError` if writing would harm a running owner. Writes nothing."""
    wal, shm = f"{path}-wal", f"{path}-shm"
    for holder in lasting_deletions(writers_under([wal, shm])):
        raise RepairError(
            f"{printable(str(holder))} still writes to the deleted {holder.path}, and a second "
            "writer would corrupt the database.",
            hint=_STOP_IT,
        )
    if not os.path.exists(wal) and not os.path.exists(shm):
        return
    with turn_to_write():  # closing these files would drop the locks of our own readers
        if is_emptied(os.stat(path)) and (writer := _writer_of(wal)):
            raise RepairError(
                f"{path} is empty, so SQLite would delete its WAL. {writer} has that open.",
                hint=_STOP_IT,
            )
        writer = _lockless(shm, shm, _ATTACHED_BYTE) or _lockless(wal, path, READERS_BYTES)
    if writer:
        raise RepairError(
            f"{writer} has {path} open without SQLite's locks, so writing beside it could lose "
            "what it stores.",
            hint=_STOP_IT,
        )


@contextmanager
def sparing_the_wal(database: sqlite3.Connection, path: str) -> Iterator[None]:
    """Close `database`, and let its WAL be deleted only if no process has that open."""
    try:
        yield
    finally:
        with ExitStack() as stack:
            stack.callback(database.close)
            if os.path.exists(f"{path}-wal"):
                # A read-only connection deletes nothing, so it is made the last one to go.
                with suppress(sqlite3.Error), _attached(path, "mode=ro"):
                    database.close()
        if os.path.exists(f"{path}-wal") and not _writer_of(f"{path}-wal"):
            with suppress(sqlite3.Error), _attached(path, "mode=rw"):
                pass


@contextmanager
def _attached(path: str, mode: str) -> Iterator[None]:
    with closing(sqlite3.connect(address_of(path, mode), uri=True, timeout=1)) as database:
        with suppress(sqlite3.DatabaseError):  # it has its lock before it sees any damage
            database.execute("PRAGMA schema_version").fetchall()
        yield


def _lockless(held: str, locked: str, span: tuple[int, int]) -> str:
    """The process that keeps `held` open while nobody locks `locked`, or "" if there is none.

    Every owner does so for an instant, so only one that is seen each time counts.
    """
    writer = ""
    for _ in range(_LOOKS):
        if _has_lock(locked, span) or not (writer := _writer_of(held)) or _has_lock(locked, span):
            return ""
        time.sleep(_PAUSE_SECONDS)
    return writer


def _has_lock(path: str, span: tuple[int, int]) -> bool:
    with suppress(OSError), closing_descriptor(open_regular(path)[0]) as descriptor:
        return is_locked(descriptor, *span)
    return False


def _writer_of(path: str) -> str:
    for holder in writers_of([path]):
        return printable(str(holder))
    # A lease also reveals processes that /proc hides. It is quick, so it makes the freshest look.
    with suppress(OSError):
        remote = is_remote(path)
        with closing_descriptor(open_regular(path)[0]) as descriptor:
            return _UNSEEN if not remote and may_have_writer(descriptor) else ""
    return ""
