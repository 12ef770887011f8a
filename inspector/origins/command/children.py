"""Starts commands, and sees to it that none of their processes outlives us."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# It is told of each process group as +ID and -ID. Its input ends when we do, however we die.
_UNDERTAKER = """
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
        self._undertaker: subprocess.Popen[bytes] | None = None

    @contextmanager
    def started(self, arguments: list[str]) -> Iterator[subprocess.Popen[bytes]]:
        """In a session of its own, so that it cannot ask for a password on our terminal."""
        with self._lock:
            self._undertaker = self._undertaker or subprocess.Popen(
                [sys.executable, "-ISc", _UNDERTAKER],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        with subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        ) as child:
            try:
                self._tell(f"+{child.pid}")
                yield child
            finally:
                _end(child)
                self._tell(f"-{child.pid}")

    def close(self) -> None:
        """End every command that still runs."""
        with self._lock:
            undertaker, self._undertaker = self._undertaker, None
        if undertaker:
            undertaker.communicate()

    def _tell(self, line: str) -> None:
        with self._lock, suppress(BrokenPipeError):
            if self._undertaker and self._undertaker.stdin:
                self._undertaker.stdin.write(f"{line}\n".encode())


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGTERM)  # so that it can release its locks
            with suppress(subprocess.TimeoutExpired):
                child.wait(2)
        os.killpg(child.pid, signal.SIGKILL)
