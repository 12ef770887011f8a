"""Tells whether the process that began a transfer has died. In doubt, it counts as alive."""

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
    own, theirs = (own_mark() or "").split("/"), (transfer.process or "").split("/")
    same_host = transfer.host == host_name()
    match own, theirs:
        case [boot, namespace, _], [their_boot, their_namespace, their_start]:
            if (boot, namespace) == (their_boot, their_namespace):
                return has_ended(transfer.pid, their_start)
            if same_host and boot != their_boot:
                return True
        case _ if same_host and own == theirs:  # Neither process could read /proc.
            return not is_alive(transfer.pid)
    return time.time() - last_sign > SILENT_SECONDS
