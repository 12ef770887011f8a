"""Advisory locks, and who holds them."""

from __future__ import annotations

import fcntl
import os
import signal
import struct
import sys
import time
from contextlib import closing, suppress

from inspector.model.text import printable
from inspector.system.processes import user_name

HAS_LEASES = hasattr(fcntl, "F_SETLEASE")

_LONGEST_COMMAND = 100


def try_flock(descriptor: int, *, shared: bool = False, patience: float = 0) -> bool:
    """Lock until the descriptor is closed. False if another still holds it after `patience`."""
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        else:
            return True


def await_flock(descriptor: int) -> None:
    """Lock until the descriptor is closed, however long another holds it first."""
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def is_locked(descriptor: int, start: int, length: int) -> bool:
    """Whether another process has a record lock on any of these bytes. Takes none itself."""
    if sys.platform == "linux":
        layout, fields, kind_at = "hhqqi4x", (fcntl.F_WRLCK, os.SEEK_SET, start, length, 0), 0
    else:
        layout, fields, kind_at = "qqihh8x", (start, length, 0, fcntl.F_WRLCK, os.SEEK_SET), 3
    answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *fields))
    return bool(struct.unpack(layout, answer)[kind_at] != fcntl.F_UNLCK)


def flock_holder(descriptor: int) -> str:
    """For people: who holds the `flock` on this file."""
    status = os.fstat(descriptor)
    device = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}"
    holders = {}
    with suppress(OSError), open("/proc/locks") as table:
        for fields in map(str.split, table):
            if fields[1] == "FLOCK" and fields[5].endswith(f":{status.st_ino}"):
                holders[fields[5].rpartition(":")[0]] = int(fields[4])
    # Btrfs and overlayfs show another device here than in stat.
    pid = holders.get(device) or (next(iter(holders.values())) if len(holders) == 1 else 0)
    return describe_process(pid) if pid > 0 else "another process"


def describe_process(pid: int) -> str:
    try:
        user = user_name(os.stat(f"/proc/{pid}").st_uid)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).split("\0")
    except OSError:
        return f"pid {pid}"
    command = printable(" ".join([os.path.basename(words[0]), *words[1:]]).strip())
    return f"pid {pid} (user {user}: {command[:_LONGEST_COMMAND]})"


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


class Lease:
    """Keeps writers out of a file for an instant: their `open` waits until the lease is closed."""

    def __init__(self, descriptor: int) -> None:
        """`descriptor` is open for reading only."""
        self._descriptor = descriptor
        self.held = False
        self.refused = False
        """The file is open for writing, or on a network filesystem that grants no leases."""
        try:
            # The default signal for a waiting writer would end this process.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            self.held = True
        except BlockingIOError:
            self.refused = True
        except (OSError, AttributeError):
            pass

    def writer_waits(self) -> bool:
        return self.held and fcntl.fcntl(self._descriptor, fcntl.F_GETLEASE) != fcntl.F_RDLCK

    def close(self) -> None:
        if self.held:
            self.held = False
            with suppress(OSError):
                fcntl.fcntl(self._descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def may_have_writer(descriptor: int) -> bool:
    """A cheap hint, to be confirmed: see `Lease.refused`."""
    with closing(Lease(descriptor)) as lease:
        return lease.refused
