"""Computes S3's multipart ETags and composite checksums, which hash an object in parts."""

from __future__ import annotations

import math

from inspector.content.hashing import digest_of, new_hasher

_MIB = 1 << 20
_USUAL_PART_SIZES = tuple(mib * _MIB for mib in (8, 5, 16, 15, 64, 100, 128))
_MOST_GUESSES = 3


class PartedHasher:
    """The hash of the joined binary digests of equal parts, of which the last may be shorter."""

    def __init__(self, algorithm: str, part_size: int) -> None:
        self._algorithm, self._part_size = algorithm, part_size
        self._joined, self._part = b"", new_hasher(algorithm)
        self._room = part_size

    def update(self, data: bytes | memoryview, /) -> None:
        rest = memoryview(data)
        while rest:
            if not self._room:
                self._joined += bytes.fromhex(self._part.hexdigest())
                self._part, self._room = new_hasher(self._algorithm), self._part_size
            piece, rest = rest[: self._room], rest[self._room :]
            self._part.update(piece)
            self._room -= len(piece)

    def hexdigest(self) -> str:
        return digest_of(self._joined + bytes.fromhex(self._part.hexdigest()), self._algorithm).hex


def likely_part_sizes(size: int, parts: int, told: int | None = None) -> list[int]:
    """Part sizes that cut `size` bytes into so many parts. `told` is the server's own figure."""
    if parts == 1:
        return [max(size, 1)]

    def fits(part_size: int) -> bool:
        return part_size * (parts - 1) < size <= part_size * parts

    if told and fits(told):
        return [told]
    even = math.ceil(size / parts)
    guesses = dict.fromkeys((*_USUAL_PART_SIZES, math.ceil(even / _MIB) * _MIB, even))
    return list(filter(fits, guesses))[:_MOST_GUESSES]
