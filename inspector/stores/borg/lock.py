"""Borg's lock: a folder `lock.exclusive` that holds one file named `HOSTID.PID-THREAD`."""

from __future__ import annotations

import os
import re
import uuid
from contextlib import suppress
from enum import Enum, auto
from functools import cache

from msgspec import Struct

from inspector.model.step import OwnerLock
from inspector.stores.common.walk import list_folder
from inspector.system.processes import is_alive

_NAME = "lock.exclusive"
_HOLDER = re.compile(r"(.+)\.([0-9]{1,10})-[0-9a-f]+", re.DOTALL)


class Holding(Enum):
    LIVE = auto()
    DEAD = auto()
    ELSEWHERE = auto()
    """By another host, whose processes cannot be seen from here."""


class Lock(Struct, frozen=True):
    holding: Holding
    host: str
    pid: int
    taken_at: float


def lock_in(folder: str) -> Lock | None:
    """A lock whose holder may be alive counts before one whose holder is dead."""
    try:
        names = list_folder(folder, _NAME).names
        locks = [_lock_of(name, os.lstat(f"{folder}/{_NAME}/{name}").st_mtime) for name in names]
    except OSError:
        return None
    return min(locks, key=lambda lock: lock.holding is Holding.DEAD, default=None)


def lock_to_take(folder: str) -> OwnerLock:
    left = lock_in(folder)
    host = left.host if left and left.holding is not Holding.ELSEWHERE else _host_id()
    return OwnerLock(f"{folder}/{_NAME}", "Borg", "folder", f"{host}.{{pid}}-0")


def _lock_of(name: str, taken_at: float) -> Lock:
    found = _HOLDER.fullmatch(name)
    host, pid = (found[1], int(found[2])) if found else (name, 0)
    if not pid or not _is_this_host(host):
        return Lock(Holding.ELSEWHERE, host, pid, taken_at)
    return Lock(Holding.LIVE if is_alive(pid) else Holding.DEAD, host, pid, taken_at)


def _is_this_host(host: str) -> bool:
    """Borg's id is `FQDN@MAC`. The domain is left aside, so that looking needs no name server."""
    if host == os.environ.get("BORG_HOST_ID"):
        return True
    name, _, node = host.rpartition("@")
    if node != str(uuid.getnode()):
        return False
    return name.partition(".")[0] == os.uname().nodename.partition(".")[0] or name == _fqdn()


def _host_id() -> str:
    return os.environ.get("BORG_HOST_ID") or f"{_fqdn()}@{uuid.getnode()}"


@cache
def _fqdn() -> str:
    """The host's full name as Borg finds it, which differs from `socket.getfqdn`."""
    import socket

    name = socket.gethostname()
    with suppress(OSError, UnicodeError):
        found = socket.getaddrinfo(name, None, 0, socket.SOCK_DGRAM, 0, socket.AI_CANONNAME)
        return next((address[3] for address in found if address[3]), name)
    return name
