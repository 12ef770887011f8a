"""Says in what way bytes went wrong."""

from __future__ import annotations

from typing import IO

from inspector.model.verdict import Cause

_BLOCK = 4096
_ZERO_BLOCK = bytes(_BLOCK)
_NONZERO_MASK = bytes([0] + [0xFF] * 255)
_FEWEST_ZEROED = 16  # fewer could be a flipped bit or an edit
_TAR_MAGIC = slice(257, 262)


class Comparison:
    """Fed the true bytes in order, it reads a copy alongside and finds how the copy differs."""

    def __init__(self, copy: IO[bytes], copy_size: int) -> None:
        self._copy, self._copy_size = copy, copy_size
        self._true_size = self._zeroed = 0
        self._altered = False

    def update(self, chunk: bytes | memoryview) -> None:
        self._true_size += len(chunk)
        if self._altered:
            return
        held = self._copy.read(len(chunk))
        true = bytes(chunk[: len(held)])
        if held != true:
            differences = int.from_bytes(held) ^ int.from_bytes(true)
            self._altered = bool(differences & int.from_bytes(held.translate(_NONZERO_MASK)))
            self._zeroed += len(held) - differences.to_bytes(len(held)).count(0)

    @property
    def cause(self) -> Cause | None:
        if self._altered or 0 < self._zeroed < min(_FEWEST_ZEROED, self._true_size):
            return Cause.ALTERED
        if self._zeroed:
            return Cause.ZERO_FILLED
        if self._copy_size == self._true_size:
            return None
        if self._copy_size > self._true_size:
            return Cause.OVERLONG
        return Cause.TRUNCATED if self._copy_size else Cause.EMPTY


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
