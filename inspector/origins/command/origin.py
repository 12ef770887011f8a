"""Runs a person's command for a key. An address is `cmd:` and the key, never the command."""

from __future__ import annotations

import os
import re
import selectors
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from inspector.model.text import MASK, mask_record
from inspector.origins.base import ObjectInfo, Origin, OriginError, Transfer
from inspector.origins.breaker import Breaker
from inspector.origins.command.children import Children
from inspector.origins.command.template import Template
from inspector.origins.key_paths import is_nameable, segments
from inspector.system.timeouts import WAIT_LONGER, timeout

AT_ONCE = 4
_PREFIX = "cmd:"
_STALL = 120.0
"""Longer than for a server: a backup tool loads its whole index before the first byte."""
_CHUNK = 1 << 20
_KEPT, _SHOWN = 16_384, 300
_SECRET_NAME = r"pass(?:word|wd|phrase)?|secret|token|(?:api|access|account|private)[_-]?key"
_SECRET_VALUE = re.compile(rf"(?i)((?:{_SECRET_NAME})\w*=|(?:{_SECRET_NAME}): |bearer )\S+")


class CommandOrigin(Origin):
    silent_when_absent = True  # as `rclone cat` is on a bucket

    def __init__(self, spec: str) -> None:
        self._template = Template(spec[len(_PREFIX) :])
        self._timeout = timeout(_STALL)
        self._turns = threading.Semaphore(AT_ONCE)
        self._breaker = Breaker(self._template.program)
        self._children = Children()

    def locate(self, name: str, source: str | None) -> str | None:
        return _PREFIX + name if is_nameable(name) and segments(name) else None

    def stat(self, address: str) -> ObjectInfo:
        """A command can tell nothing but by printing the object."""
        with self.open(address) as transfer:
            return ObjectInfo(sum(map(len, transfer.chunks)))

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        key = address.removeprefix(_PREFIX)
        if self.locate(key, None) != address:
            raise OriginError("Its address is no key for the origin's command.")
        arguments = self._template.arguments(key)
        with self._turns, ExitStack() as stack:
            self._breaker.admit()
            stack.callback(self._breaker.abandoned)
            try:
                child = stack.enter_context(self._children.started(arguments))
            except OSError as error:
                program = self._template.program
                raise OriginError(f"{program} cannot be run: {error.strerror}.") from None
            yield Transfer(ObjectInfo(), self._output(child, key))

    def close(self) -> None:
        self._children.close()

    def _output(self, child: subprocess.Popen[bytes], key: str) -> Iterator[bytes]:
        assert child.stdout
        assert child.stderr
        received, said = 0, b""
        with selectors.DefaultSelector() as selector:
            selector.register(child.stdout, selectors.EVENT_READ)
            selector.register(child.stderr, selectors.EVENT_READ)
            deadline = monotonic() + self._timeout
            while selector.get_map() and (left := deadline - monotonic()) > 0:
                ready = selector.select(min(left, 0.2))
                # A helper that it left running may hold stderr open for good.
                if (
                    not ready
                    and child.stdout not in selector.get_map()
                    and child.poll() is not None
                ):
                    break
                for pipe, _ in ready:
                    if not (chunk := os.read(pipe.fd, _CHUNK)):
                        selector.unregister(pipe.fileobj)
                    elif pipe.fileobj is child.stderr:
                        said = (said + chunk)[-_KEPT:]
                    else:
                        received += len(chunk)
                        yield chunk
                        deadline = monotonic() + self._timeout
            ended = child.stdout not in selector.get_map()
        self._require_success(child, key, ended, max(deadline - monotonic(), 0), received, said)

    def _require_success(
        self,
        child: subprocess.Popen[bytes],
        key: str,
        ended: bool,
        wait: float,
        received: int,
        said: bytes,
    ) -> None:
        try:
            code = child.wait(wait) if ended else None
        except subprocess.TimeoutExpired:
            code = None
        who, progress = f"The command {self._template.program}", f"after {received:,} bytes"
        if code is None:
            stall = OriginError(
                f"{who} printed nothing for {self._timeout:g} s, {progress}{_last_words(said)}.",
                hint=WAIT_LONGER,
            )
            self._breaker.failed(key, stall)
            raise stall
        self._breaker.answered()
        if code:
            how = f"exited with {code}" if code > 0 else f"was ended by signal {-code}"
            raise OriginError(f"{who} {how} {progress}{_last_words(said)}.")


def _last_words(stderr: bytes) -> str:
    text = stderr.decode(errors="replace")
    for name, value in os.environ.items():
        if len(value) >= 4 and re.search(rf"(?i)(?:{_SECRET_NAME})$", name):
            text = text.replace(value, MASK)
    text = " ".join(_SECRET_VALUE.sub(rf"\1{MASK}", mask_record(text)).split()).rstrip(".")
    if len(text) > _SHOWN:
        text = f"{text[: _SHOWN // 2]} ... {text[-_SHOWN // 2 :]}"
    return f": {text}" if text else ""
