"""Finds out whether a hash is that of the first part of some bytes."""

from __future__ import annotations

import sys

from inspector.content.hashing import digest_of, needs_size, new_hasher
from inspector.model.digest import Digest
from inspector.model.entry import Recipe

BOUNDARY = 4096
EVERY_BYTE_UP_TO = 64 * 1024


class PrefixSearch:
    """Fed all the bytes in order, it tries the claimed size and every likely cut in one pass."""

    def __init__(
        self,
        target: Digest,
        claimed: int | None,
        *,
        deep: bool = False,
        every_byte: bool = True,
        recipe: Recipe = (),
    ) -> None:
        self.found: int | None = None
        """The length of the prefix that has the hash."""
        self._target, self._claimed, self._offset = target.hex, claimed or 0, 0
        self._hasher = new_hasher(target.algorithm, self._claimed, recipe)
        # Among so many tries a CRC would match by chance.
        self._only_claimed = target.weak or needs_size(target.algorithm, recipe)
        reach = sys.maxsize if deep else EVERY_BYTE_UP_TO
        self._every_byte = reach if every_byte and not self._only_claimed else 0
        if digest_of(b"", target.algorithm, recipe) == target:
            self.found = 0

    def update(self, chunk: bytes | memoryview) -> None:
        view, start = memoryview(chunk), self._offset
        update, hexdigest = self._hasher.update, self._hasher.hexdigest
        offset, end = start, start + len(view)
        while self.found is None and offset < end:
            cut = offset + 1 if offset < self._every_byte else self._next_cut(offset)
            update(view[offset - start : cut - start])
            if cut <= end and hexdigest() == self._target:
                self.found = cut
            offset = cut
        self._offset = end

    def _next_cut(self, offset: int) -> int:
        cut = sys.maxsize if self._only_claimed else (offset // BOUNDARY + 1) * BOUNDARY
        return self._claimed if offset < self._claimed < cut else cut
