"""Says in what way bytes went wrong."""

from __future__ import annotations

import re
from typing import IO

from inspector.model.verdict import Cause

_SECTOR, _BLOCK = 512, 4096
_ZERO_BLOCK = bytes(_BLOCK)
_NONZERO_MASK = bytes([0] + [0xFF] * 255)
_FEWEST_ZEROED = 16  # fewer could be a flipped bit or an edit
_TAR_MAGIC = slice(257, 262)
_ZEROS = re.compile(rb"\0+")
_SECTOR_OF_DATA = re.compile(rb"(?s)[^\0].{0,511}")


class Comparison:
    """Fed the origin's bytes in order, it reads a copy alongside and finds how the copy differs."""

    def __init__(self, copy: IO[bytes], copy_size: int, true_size: int | None = None) -> None:
        """Only with `true_size` can it tell a copy in which a retry follows the first try."""
        self._copy, self._copy_size = copy, copy_size
        self._true_size = self._zeroed = 0
        self._altered, self._holes = False, HoleScan()
        self._retry_at = max(copy_size - true_size, 0) if true_size else 0

    def update(self, chunk: bytes | memoryview) -> None:
        offset, true = self._true_size, bytes(chunk)
        self._true_size += len(true)
        if self._retry_at and not self._continues_retry(offset, true):
            self._retry_at = 0
        if self._altered:
            return
        held = self._held(offset, len(true))
        true = true[: len(held)]
        if held != true:
            differences = int.from_bytes(held) ^ int.from_bytes(true)
            self._altered = bool(differences & int.from_bytes(held.translate(_NONZERO_MASK)))
            self._zeroed += len(held) - differences.to_bytes(len(held)).count(0)
        if not self._altered:
            self._holes.update(held, true)

    @property
    def cause(self) -> Cause | None:
        if self._is_doubled:
            return Cause.OVERLONG
        if self._altered or 0 < self._zeroed < min(_FEWEST_ZEROED, self._true_size):
            return Cause.ALTERED
        if self._zeroed:
            return Cause.ZERO_FILLED
        if self._copy_size == self._true_size:
            return None
        if self._copy_size > self._true_size:
            return Cause.OVERLONG
        return Cause.TRUNCATED if self._copy_size else Cause.EMPTY

    @property
    def is_failed_transfer(self) -> bool:
        """Whether the copy is a cut, holed or doubled form of the origin's bytes."""
        if self.cause is Cause.ZERO_FILLED:
            return self._holes.proven and self._copy_size <= self._true_size
        return self._is_doubled or self.cause in (Cause.TRUNCATED, Cause.EMPTY)

    @property
    def _is_doubled(self) -> bool:
        if not self._retry_at or self._retry_at + self._true_size != self._copy_size:
            return False
        # Bytes that repeat themselves also end as they begin, when the origin is the cut side.
        return self._altered or self._retry_at == self._true_size

    def _continues_retry(self, offset: int, true: bytes) -> bool:
        """Whether the copy has these bytes at its end, and their first ones at its start too."""
        start = true[: max(min(self._retry_at, _SECTOR) - offset, 0)]
        begins_alike = self._held(offset, len(start)) == start
        return begins_alike and self._held(self._retry_at + offset, len(true)) == true

    def _held(self, offset: int, length: int) -> bytes:
        self._copy.seek(min(offset, self._copy_size))
        return self._copy.read(length)


class HoleScan:
    """Tells a hole in a copy from rot in a part of the origin that is rightly zeros.

    Both look like zeros in place of data. In a hole the origin has data across the run of zeros.
    """

    def __init__(self) -> None:
        self._size = self._run = self._filled = 0
        self._holes = self._doubts = 0
        self._starts_in_data = False

    def update(self, held: bytes, true: bytes) -> None:
        """Take the next bytes of the copy, and as many of the origin."""
        self._size += len(held)
        if held == true:
            self._run += len(held) - len(data := held.lstrip(b"\0"))
            if data:
                self._end_run()
                self._run = len(data) - len(data.rstrip(b"\0"))
            return
        for zeros in _ZEROS.finditer(held):
            if zeros.start():
                self._end_run()
            if self._run < _FEWEST_ZEROED:
                start = true[zeros.start() : min(zeros.end(), zeros.start() + _FEWEST_ZEROED)]
                self._starts_in_data = self._starts_in_data or any(start)
            self._run += zeros.end() - zeros.start()
            self._filled += sum(map(len, _SECTOR_OF_DATA.findall(true, *zeros.span())))
        if not held.endswith(b"\0"):
            self._end_run()

    @property
    def proven(self) -> bool:
        """Whether the copy has a hole, and no zeros that may be right."""
        self._end_run()
        return self._holes > 0 and not self._doubts

    def _end_run(self) -> None:
        run, filled, starts_in_data = self._run, self._filled, self._starts_in_data
        self._run, self._filled, self._starts_in_data = 0, 0, False
        if not filled:
            return
        wholly = run - filled < _SECTOR and (filled > _SECTOR or run == self._size)
        # The largest sectors are a block long, and so is the rot in one of them.
        widely = filled > _BLOCK + _SECTOR and (starts_in_data or filled > run // 2)
        if wholly or widely:
            self._holes += 1
        else:
            self._doubts += 1


class ZeroScan:
    """With no true bytes to compare, tells zeros that a crash left from zeros that belong."""

    def __init__(self) -> None:
        self._size = self._zeros = self._in_blocks = 0
        self._is_tar = False

    def update(self, chunk: bytes | memoryview) -> None:
        data = bytes(chunk)
        self._is_tar = self._is_tar or (not self._size and data[_TAR_MAGIC] == b"ustar")
        self._size += len(data)
        self._zeros += data.count(0)
        self._in_blocks += data.count(_ZERO_BLOCK) * _BLOCK

    @property
    def zero_filled(self) -> bool:
        if self._zeros == self._size:
            return self._size > 0
        if self._is_tar or not self._in_blocks:
            return False
        # A hole stands out only in bytes that otherwise hold few zeros.
        elsewhere = self._zeros - self._in_blocks - _BLOCK
        return elsewhere < (self._size - self._in_blocks) * 0.02
