"""Says who a process is, and whether it still runs."""

from __future__ import annotations

import os
import pwd
from typing import NamedTuple

from inspector.model.text import printable

_LONGEST_COMMAND = 100


class _Status(NamedTuple):
    state: str
    start: str


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def user_of(pid: int) -> str:
    return user_name(os.stat(f"/proc/{pid}").st_uid)


def describe_process(pid: int) -> str:
    try:
        user = user_of(pid)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            program, *words = os.fsdecode(file.read()).split("\0")
    except OSError:
        return f"pid {pid}"
    command = printable(" ".join([os.path.basename(program), *words]).strip())
    return f"pid {pid} (user {user}: {command[:_LONGEST_COMMAND]})"


def last_boot() -> float:
    import psutil

    return psutil.boot_time()


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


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
    return status and f"{boot}/{namespace}/{status.start}"


def has_ended(pid: int, start: str) -> bool:
    """Whether the process is gone. A later one with its pid has another `start` in its mark."""
    if status := _status(pid):
        return status.state in "ZX" or status.start != start
    return not is_alive(pid)  # /proc may hide the processes of other users


def _status(pid: int) -> _Status | None:
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as file:
            fields = file.read().rpartition(")")[2].split()
        return _Status(state=fields[0], start=fields[19])
    except (OSError, IndexError):
        return None
