"""Whether the process that began a transfer still runs. In doubt, it does."""

from __future__ import annotations

import os
import time

from inspector.cache.records import LoggedTransfer
from inspector.system.locks import is_alive

SILENT_SECONDS = 3600.0
"""A process that cannot be seen from here, as in another container, is dead after so long."""


def host_name() -> str:
    return os.uname().nodename


def own_mark() -> str | None:
    """`BOOT/NAMESPACE/START`, which no later process with this pid shares. None without /proc."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            boot = file.read().strip()
        namespace = os.stat("/proc/self/ns/pid").st_ino
        ours = os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return None
    status = _status(os.getpid()) if ours else None
    return status and f"{boot}/{namespace}/{status[1]}"


def is_dead(transfer: LoggedTransfer, last_sign: float) -> bool:
    here, there = (own_mark() or "").split("/"), (transfer.process or "").split("/")
    same_host = transfer.host == host_name()
    if len(here) == len(there) == 3:
        if here[:2] == there[:2]:
            return _has_ended(transfer.pid, there[2])
        if same_host and here[0] != there[0]:
            return True
    elif same_host and here == there:
        return not is_alive(transfer.pid)
    return time.time() - last_sign > SILENT_SECONDS


def _has_ended(pid: int, start: str) -> bool:
    if status := _status(pid):
        return status[0] in "ZX" or status[1] != start
    return not is_alive(pid)  # /proc may hide the processes of other users


def _status(pid: int) -> tuple[str, str] | None:
    """The state and the start time."""
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as file:
            fields = file.read().rpartition(")")[2].split()
        return fields[0], fields[19]
    except (OSError, IndexError):
        return None
