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
        self._true_size = 0
        self._in_copy, self._in_origin = HoleScan(), HoleScan()
        self._retry_at = max(copy_size - true_size, 0) if true_size else 0

    def update(self, chunk: bytes | memoryview) -> None:
        offset, true = self._true_size, bytes(chunk)
        self._true_size += len(true)
        if self._retry_at and not self._continues_retry(offset, true):
            self._retry_at = 0
        if not (self._in_copy.altered and self._in_origin.altered):
            held = self._held(offset, len(true))
            self._in_copy.update(held, true[: len(held)])
            self._in_origin.update(true[: len(held)], held)

    @property
    def cause(self) -> Cause | None:
        if self._is_doubled:
            return Cause.OVERLONG
        zeroed = self._in_copy.zeroed
        if self._in_copy.altered or 0 < zeroed < min(_FEWEST_ZEROED, self._true_size):
            return Cause.ALTERED
        if zeroed:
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
            return self._in_copy.proven and self._copy_size <= self._true_size
        return self._is_doubled or self.cause in (Cause.TRUNCATED, Cause.EMPTY)

    @property
    def origin_is_holed(self) -> bool:
        return self._in_origin.proven

    @property
    def _is_doubled(self) -> bool:
        if not self._retry_at or self._retry_at + self._true_size != self._copy_size:
            return False
        # If the copy also begins with all of the origin's bytes, the data may simply repeat itself,
        # and the origin be cut. Then only an exact double counts.
        return self._in_copy.altered or self._retry_at == self._true_size

    def _continues_retry(self, offset: int, true: bytes) -> bool:
        """Whether the copy has these bytes at its end, and their first ones at its start too."""
        start = true[: max(min(self._retry_at, _SECTOR) - offset, 0)]
        begins_alike = self._held(offset, len(start)) == start
        return begins_alike and self._held(self._retry_at + offset, len(true)) == true

    def _held(self, offset: int, length: int) -> bytes:
        self._copy.seek(min(offset, self._copy_size))
        return self._copy.read(length)


class HoleScan:
    """Finds out whether some bytes are others with holes in them.

    Rot in a part of the others that is rightly zeros looks much the same. In a hole, they have data
    across the run of zeros.
    """

    def __init__(self) -> None:
        self.altered = False
        """They differ in some other way than by zeros in place of data."""
        self.zeroed = 0
        self._size = self._run = self._filled = 0
        self._holes = self._doubts = 0
        self._starts_in_data = False

    def update(self, held: bytes, true: bytes) -> None:
        """Take the next of the bytes that may have holes, and as many of the others."""
        self._size += len(held)
        step = max(len(held), 1) if held == true else _BLOCK
        for at in range(0, len(held), step):
            if self.altered:
                return
            ours, theirs = held[at : at + step], true[at : at + step]
            if ours == theirs:
                self._take_equal(ours)
            else:
                self._take_different(ours, theirs)

    @property
    def proven(self) -> bool:
        """Whether there is a hole, and no other difference that may be the others' fault."""
        self._end_run()
        return self._holes > 0 and not self._doubts and not self.altered

    def _take_equal(self, held: bytes) -> None:
        data = held.lstrip(b"\0")
        self._run += len(held) - len(data)
        if data:
            self._end_run()
            self._run = len(data) - len(data.rstrip(b"\0"))

    def _take_different(self, held: bytes, true: bytes) -> None:
        differences = int.from_bytes(held) ^ int.from_bytes(true)
        self.altered = bool(differences & int.from_bytes(held.translate(_NONZERO_MASK)))
        self.zeroed += len(held) - differences.to_bytes(len(held)).count(0)
        if self.altered or self._doubts:
            return
        for start, end in (zeros.span() for zeros in _ZEROS.finditer(held)):
            if start:
                self._end_run()
            if self._run < _FEWEST_ZEROED and any(true[start : min(end, start + _FEWEST_ZEROED)]):
                self._starts_in_data = True
            self._run += end - start
            self._filled += sum(map(len, _SECTOR_OF_DATA.findall(true, start, end)))
        if not held.endswith(b"\0"):
            self._end_run()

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
