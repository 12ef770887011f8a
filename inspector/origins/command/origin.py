"""Runs a person's command for a key. An address is `cmd:` and the key, never the command."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, PIPE
from time import monotonic

from inspector.model.text import MASK, mask_record
from inspector.origins.base import ObjectInfo, Origin, OriginError, Transfer
from inspector.origins.breaker import Breaker
from inspector.origins.command.template import Template
from inspector.origins.key_paths import is_nameable, segments
from inspector.system.subprocesses import Child, describe_exit
from inspector.system.timeouts import WAIT_LONGER, timeout

AT_ONCE = 4
_PREFIX = "cmd:"
_STALL_SECONDS = 120.0
"""This is longer than for a server: a backup tool loads its whole index before the first byte."""
_KEPT, _SHOWN = 16_384, 300
_SECRET_NAME = r"pass(?:word|wd|phrase)?|secret|token|(?:api|access|account|private)[_-]?key"
_SECRET_VALUE = re.compile(rf"(?i)((?:{_SECRET_NAME})\w*=|(?:{_SECRET_NAME}): |bearer )\S+")
_GRACE_SECONDS = 2.0
# The watchdog kills the commands even if we are killed first, which ends its input. It is told of
# each process group as +ID and -ID.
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


class CommandOrigin(Origin):
    silent_when_absent = True  # as `rclone cat` is on a bucket

    def __init__(self, spec: str) -> None:
        self._template = Template(spec[len(_PREFIX) :])
        self._timeout = timeout(_STALL_SECONDS)
        self._slots = threading.Semaphore(AT_ONCE)
        self._breaker = Breaker(self._template.program)
        self._lock = threading.Lock()
        self._watchdog: Child | None = None

    def locate(self, name: str, source: str | None) -> str | None:
        return _PREFIX + name if is_nameable(name) and segments(name) else None

    def stat(self, address: str) -> ObjectInfo:
        """A command reports no size, so the whole object is read and counted."""
        with self.open(address) as transfer:
            return ObjectInfo(sum(map(len, transfer.chunks)))

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        key = address.removeprefix(_PREFIX)
        if self.locate(key, None) != address:
            raise OriginError("Its address is no key for the origin's command.")
        arguments = self._template.arguments(key)
        with self._slots, ExitStack() as stack:
            stack.enter_context(self._breaker.request())
            try:
                child = self._start(arguments, stack)
            except OSError as error:
                program = self._template.program
                raise OriginError(f"{program} cannot be run: {error.strerror}.") from None
            yield Transfer(ObjectInfo(), self._output(child, key))

    def close(self) -> None:
        """End every command that still runs."""
        with self._lock:
            watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.communicate()

    def _start(self, arguments: list[str], stack: ExitStack) -> Child:
        with self._lock:
            self._watchdog = self._watchdog or Child(
                [sys.executable, "-ISc", _WATCHDOG], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
            )
        child = Child(arguments, grace=_GRACE_SECONDS)
        stack.callback(self._tell_watchdog, f"-{child.pid}")
        stack.enter_context(child)
        self._tell_watchdog(f"+{child.pid}")
        return child

    def _tell_watchdog(self, line: str) -> None:
        with self._lock:
            if self._watchdog:
                self._watchdog.send(f"{line}\n".encode())

    def _output(self, child: Child, key: str) -> Iterator[bytes]:
        received, stderr = 0, b""
        deadline = monotonic() + self._timeout
        while child.open_pipes and (left := deadline - monotonic()) > 0:
            ready = child.read(min(left, 0.2))
            if not ready and child.stdout not in child.open_pipes and child.poll() is not None:
                break  # a helper that the command left running may hold stderr open for good
            for pipe, chunk in ready.items():
                if pipe is child.stderr:
                    stderr = (stderr + chunk)[-_KEPT:]
                elif chunk:
                    received += len(chunk)
                    yield chunk
                    deadline = monotonic() + self._timeout
        silent = child.stdout in child.open_pipes
        code = None if silent else child.exit_code(max(deadline - monotonic(), 0))
        who, progress = f"The command {self._template.program}", f"after {received:,} bytes"
        if code is None:
            stall = OriginError(
                f"{who} printed nothing for {self._timeout:g} s, {progress}{_quoted(stderr)}.",
                hint=WAIT_LONGER,
            )
            self._breaker.failed(key, stall)
            raise stall
        self._breaker.answered()
        if code:
            raise OriginError(f"{who} {describe_exit(code)} {progress}{_quoted(stderr)}.")


def _quoted(stderr: bytes) -> str:
    """The command's error output as the end of a sentence, with its secrets masked."""
    text = stderr.decode(errors="replace")
    for name, value in os.environ.items():
        if len(value) >= 4 and re.search(rf"(?i)(?:{_SECRET_NAME})$", name):
            text = text.replace(value, MASK)
    text = " ".join(_SECRET_VALUE.sub(rf"\1{MASK}", mask_record(text)).split()).rstrip(".")
    if len(text) > _SHOWN:
        text = f"{text[: _SHOWN // 2]} ... {text[-_SHOWN // 2 :]}"
    return f": {text}" if text else ""
