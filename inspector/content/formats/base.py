"""Gives the format checks bounded reads of a file, and the results that they share."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from inspector.content.hashing import HEAD
from inspector.model.verdict import Cause, FormatCheck

CHUNK = 1 << 18
CHEAP_STEPS = 2048
"""The most headers of members or blocks that a cheap check visits."""
CHEAP_BYTES = 1 << 20
"""The most bytes that a cheap check scans."""
LEAST_LIMIT = 1 << 30
LIMIT_RATIO = 100
"""Decompression stops at this many times the file's size, but not before `LEAST_LIMIT` bytes."""


class UndecidedError(Exception):
    """The check met a limit, or a feature that it cannot read. It says nothing either way."""


@dataclass
class Budget:
    """Bounds the work of a check, which is undecided once the budget is spent."""

    left: int

    def spend(self, amount: int = 1) -> None:
        self.left -= amount
        if self.left < 0:
            raise UndecidedError


@dataclass
class FileBytes:
    stream: BinaryIO
    size: int
    deep: bool
    """Whether to decompress streams and verify CRCs, however long that takes."""
    ending: str = ""
    """The extension of the file's name, in lower case and with its dot."""
    promised: bool = False
    """Whether the name, too, says that it is of the format being checked."""
    start: int = 0
    """Where the bytes begin in `stream`, if they are a member of an archive."""

    def read(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes: fewer at the end, and none from outside."""
        length = min(length, self.size - offset)
        if offset < 0 or length <= 0:
            return b""
        self.stream.seek(self.start + offset)
        data = self.stream.read(length)
        while len(data) < length and (more := self.stream.read(length - len(data))):
            data += more
        return data

    def before(self, end: int, length: int) -> bytes:
        return self.read(max(end - length, 0), min(length, end))

    def chunks(self, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
        end = self.size if length is None else min(offset + length, self.size)
        for position in range(offset, end, CHUNK):
            yield self.read(position, min(CHUNK, end - position))

    def crc32(self, offset: int, length: int) -> int:
        crc = 0
        for chunk in self.chunks(offset, length):
            crc = zlib.crc32(chunk, crc)
        return crc

    def find_backwards(self, marker: bytes, end: int, reaches: Iterable[int]) -> Iterator[int]:
        """The offsets of `marker`, last first, within each of these distances before `end`."""
        for reach in reaches:
            tail = self.before(end, reach)
            position = len(tail)
            while (position := tail.rfind(marker, 0, position)) >= 0:
                yield end - len(tail) + position

    def part(self, offset: int, length: int) -> FileBytes:
        return replace(self, start=self.start + offset, size=length, promised=True)

    def unpadded_size(self, end: int | None = None) -> int:
        """Where the zeros before `end` begin, as far back as this depth of check may look."""
        end = self.size if end is None else end
        floor = 0 if self.deep else max(end - CHEAP_BYTES, 0)
        length = 64
        while end > floor and (block := self.before(end, length)):
            end -= len(block)
            if not is_zeros(block):
                return end + len(block.rstrip(b"\0"))
            length = min(length * 8, CHUNK)
        return end

    def ends_in_zeros(self, length: int = HEAD) -> bool:
        return self.size >= length and is_zeros(self.before(self.size, length))

    def step_budget(self) -> Budget:
        return Budget(self.size + 1 if self.deep else CHEAP_STEPS)

    def output_budget(self) -> Budget:
        return Budget(max(LEAST_LIMIT, LIMIT_RATIO * self.size))

    def unless_zeroed(self, broken: FormatCheck) -> FormatCheck:
        """`broken`, or its likelier cause if zeros stand where the format has its ending."""
        if self.ends_in_zeros(512):
            return FormatCheck(f"{broken.reason}, and the file ends in zeros", Cause.ZERO_FILLED)
        return broken

    def by_length(self, due: int, header: str) -> FormatCheck | None:
        """The result for a format whose header states the file's length, and nothing else."""
        if self.size < due:
            return truncated(f"the {header} calls for {due:,} bytes, and there are {self.size:,}")
        # A downloader that sets the length first leaves the right length and a tail of zeros.
        if self.size > due or self.ends_in_zeros():
            return None
        return FormatCheck(f"the file is as long as its {header} says")


def is_zeros(data: bytes) -> bool:
    return data == bytes(len(data))


def little(data: bytes) -> int:
    return int.from_bytes(data, "little")


def truncated(reason: str) -> FormatCheck:
    return FormatCheck(reason, Cause.TRUNCATED)


def altered(reason: str) -> FormatCheck:
    return FormatCheck(reason, Cause.ALTERED)
