"""Makes standard streams that drop what they cannot write, so that the work goes on."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        # Nothing follows a failed write, since output with a gap could pass for whole.
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


def forgiving(descriptor: int, encoding: str | None, *, by_line: bool = False) -> io.TextIOWrapper:
    """A stream that drops what it cannot write. `failure_of` says whether it has."""
    raw = io.BufferedWriter(_Forgiving(descriptor, "w", closefd=False))
    return io.TextIOWrapper(raw, encoding, "backslashreplace", line_buffering=by_line)


def failure_of(stream: TextIO) -> OSError | None:
    raw = getattr(getattr(stream, "buffer", None), "raw", None)
    return raw.failure if isinstance(raw, _Forgiving) else None


@contextmanager
def forgiving_output() -> Iterator[None]:
    """Inside the block, no write to `sys.stdout` or `sys.stderr` raises."""
    # A standard descriptor that is left closed would go to the next file opened, such as a journal.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    with ExitStack() as stack:
        for descriptor, name in enumerate(("stdout", "stderr"), 1):
            before = getattr(sys, name)
            if before is None:
                stream = forgiving(descriptor, None)
            elif _writes_to(before, descriptor):
                before.flush()
                by_line = before.line_buffering or before.write_through
                stream = forgiving(descriptor, before.encoding, by_line=by_line)
            else:
                continue  # A caller is collecting the output.
            setattr(sys, name, stream)
            stack.callback(setattr, sys, name, before)
            stack.callback(stream.flush)
        yield


def _writes_to(stream: object, descriptor: int) -> bool:
    try:
        return isinstance(stream, io.TextIOWrapper) and stream.fileno() == descriptor
    except (OSError, ValueError):
        return False
