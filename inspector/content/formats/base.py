"""The bytes under inspection, and the words in which checks answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

from inspector.model.format_check import FormatCheck
from inspector.model.verdict import Cause

HEAD = 4096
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
class Allowance:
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
    ending: str = ""
    """Of the name, in lower case and with its dot."""
    promised: bool = False
    """Whether the name, too, says that it is of the format being checked."""
    start: int = 0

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
        for place in range(offset, end, CHUNK):
            yield self.read(place, min(CHUNK, end - place))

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

    def steps(self) -> Allowance:
        return Allowance(self.size + 1 if self.deep else CHEAP_STEPS)

    def output(self) -> Allowance:
        return Allowance(max(LEAST_LIMIT, LIMIT_RATIO * self.size))


def is_zeros(data: bytes) -> bool:
    return data == bytes(len(data))


def little(data: bytes) -> int:
    return int.from_bytes(data, "little")


def truncated(reason: str) -> FormatCheck:
    return FormatCheck(reason, Cause.TRUNCATED)


def altered(reason: str) -> FormatCheck:
    return FormatCheck(reason, Cause.ALTERED)


def unless_zeroed(subject: FileBytes, broken: FormatCheck) -> FormatCheck:
    """`broken`, or its likelier cause if zeros stand where the format has its ending."""
    if subject.ends_in_zeros(512):
        return FormatCheck(f"{broken.reason}, and the file ends in zeros", Cause.ZERO_FILLED)
    return broken


def by_length(subject: FileBytes, due: int, header: str) -> FormatCheck | None:
    """The answer for a format whose header states the file's length, and nothing else."""
    if subject.size < due:
        return truncated(f"the {header} calls for {due:,} bytes, and there are {subject.size:,}")
    # A downloader that sets the length first leaves the right length and a tail of zeros.
    if subject.size > due or subject.ends_in_zeros():
        return None
    return FormatCheck(f"the file is as long as its {header} says")
