"""Reads that give up. One on a dead mount cannot be interrupted, only left behind in a thread."""

from __future__ import annotations

import errno
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from queue import Empty, Full, Queue

from inspector.content.hashing import CHUNK
from inspector.origins.timeouts import timeout

_GLANCE = 0.1
_AHEAD = 4
_NOWAIT = getattr(os, "RWF_NOWAIT", 0)

Chunks = Generator[bytes, None, None]


def chunks_of(descriptor: int) -> Iterator[bytes]:
    """The whole file. Raises `TimeoutError` if a read hangs."""
    offset = 0
    buffer = memoryview(bytearray(min(os.fstat(descriptor).st_size + 1, CHUNK)))
    while _NOWAIT:  # what is in memory needs no thread
        try:
            size = os.preadv(descriptor, [buffer], offset, _NOWAIT)
        except OSError:
            break
        if not size:
            if offset < os.fstat(descriptor).st_size:  # Linux 5.9 and 5.10 report a false end
                break
            return
        offset += size
        yield bytes(buffer[:size])
    yield from relayed(_read_from(descriptor, offset), timeout())


def _read_from(descriptor: int, offset: int) -> Chunks:
    # By offset: a reader that was left behind must not disturb the descriptor's next use.
    while chunk := os.pread(descriptor, CHUNK, offset):
        offset += len(chunk)
        yield chunk


def relayed(
    source: Chunks, seconds: float | None, while_silent: Callable[[], None] = lambda: None
) -> Chunks:
    """`source`, read by a thread. Raises `TimeoutError` after `seconds` without a chunk."""
    passed: Queue[bytes | BaseException | None] = Queue(_AHEAD)
    unwanted = threading.Event()

    def hand_over(item: bytes | BaseException | None) -> bool:
        while not unwanted.is_set():
            with suppress(Full):
                passed.put(item, timeout=_GLANCE)
                return True
        return False

    def read() -> None:
        try:
            with closing(source):
                all(map(hand_over, source))
        except BaseException as error:
            hand_over(error)
        else:
            hand_over(None)

    threading.Thread(target=read, name="read", daemon=True).start()
    try:
        while (item := _next(passed, seconds, while_silent)) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        unwanted.set()


def _next(
    passed: Queue[bytes | BaseException | None],
    seconds: float | None,
    while_silent: Callable[[], None],
) -> bytes | BaseException | None:
    since = time.monotonic()
    while True:
        with suppress(Empty):
            return passed.get(timeout=_GLANCE)
        while_silent()
        if seconds is not None and time.monotonic() - since > seconds and passed.empty():
            raise TimeoutError(errno.ETIMEDOUT, f"reading it gave nothing for {seconds:g} seconds")
