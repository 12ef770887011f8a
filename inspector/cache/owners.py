"""Whether the process that began a transfer still runs. In doubt, it does."""

from __future__ import annotations

import os
import time

from inspector.cache.records import LoggedTransfer
from inspector.system.processes import has_ended, is_alive, own_mark

SILENT_SECONDS = 3600.0
"""A process that cannot be seen from here, as in another container, is dead after so long."""


def host_name() -> str:
    return os.uname().nodename


def is_dead(transfer: LoggedTransfer, last_sign: float) -> bool:
    here, there = (own_mark() or "").split("/"), (transfer.process or "").split("/")
    same_host = transfer.host == host_name()
    if len(here) == len(there) == 3:
        if here[:2] == there[:2]:
            return has_ended(transfer.pid, there[2])
        if same_host and here[0] != there[0]:
            return True
    elif same_host and here == there:
        return not is_alive(transfer.pid)
    return time.time() - last_sign > SILENT_SECONDS
