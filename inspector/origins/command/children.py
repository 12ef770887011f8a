"""Starts the origin's commands, and kills their processes even if we are killed first."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE

from inspector.system.subprocesses import Child

_GRACE_SECONDS = 2.0
# The watchdog is told of each process group as +ID and -ID. Its input ends when we die.
_WATCHDOG = """
import os, sys
groups = set()
for line in sys.stdin:
    (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
for group in groups:
    try:
        os.killpg(group, 9)
    except OSError:
        pass
"""


class Children:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchdog: Child | None = None

    @contextmanager
    def started(self, arguments: list[str]) -> Iterator[Child]:
        with self._lock:
            self._watchdog = self._watchdog or Child(
                [sys.executable, "-ISc", _WATCHDOG], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
            )
        child = Child(arguments, grace=_GRACE_SECONDS)
        try:
            with child:
                self._tell(f"+{child.pid}")
                yield child
        finally:
            self._tell(f"-{child.pid}")

    def close(self) -> None:
        """End every command that still runs."""
        with self._lock:
            watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.communicate()

    def _tell(self, line: str) -> None:
        with self._lock:
            if self._watchdog:
                self._watchdog.send(f"{line}\n".encode())
