"""Tells a process from a later one with the same pid. Only Linux can, through /proc."""

from __future__ import annotations

import os

from inspector.system.locks import is_alive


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


def has_ended(pid: int, start: str) -> bool:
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
