"""Defines the rows of the index."""

from __future__ import annotations

import hashlib
import re
from typing import Literal, NamedTuple

Proof = Literal["expected-hash", "origin-hash", "size", "framing", "none"]
"""What showed the bytes to be whole when they were stored."""

_BLAKE3 = re.compile(r"[0-9a-f]{64}")


class Record(NamedTuple):
    """One entry, with its evidence. Times are epoch seconds."""

    object_id: str
    pin: str
    """Which state of the object this is: its expected hash, version or validator."""
    blake3: str
    size: int
    proof: Proof
    expected_hash: str | None
    expected_size: int | None
    source: str | None
    version: str | None
    etag: str | None
    modified_at: float | None
    started_at: float
    finished_at: float
    host: str
    pid: int
    writer: str
    seal: str = ""

    @property
    def seconds(self) -> float:
        """How long its transfer took."""
        start, finish = self.started_at, self.finished_at
        return finish - start if isinstance(start, float) and isinstance(finish, float) else 0.0

    def sealed(self) -> Record:
        return self._replace(seal=self._seal())

    @property
    def is_intact(self) -> bool:
        """Whether it still says of its object what its writer said."""
        return self.seal == self._seal() and bool(_BLAKE3.fullmatch(str(self.blake3)))

    def _seal(self) -> str:
        facts = (self.object_id, self.pin, self.blake3, self.size, self.proof)
        text = "\0".join(map(str, (*facts, self.expected_hash or "", self.version or "")))
        return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


class LoggedTransfer(NamedTuple):
    id: int
    object_id: str
    started_at: float
    ended_at: float | None
    outcome: str | None
    """This is None while it runs, then `stored`, `failed`, `rejected`, `cut` or `killed`."""
    received: int | None
    blake3: str | None
    host: str
    pid: int
    process: str | None


class Stats(NamedTuple):
    """The counters of a cache, which all its users add to over its life."""

    entries: int = 0
    hits: int = 0
    misses: int = 0
    damaged: int = 0
    """Misses in which an entry was there, and its bytes or its record were wrong."""
    bytes_saved: int = 0
    seconds_saved: float = 0.0
    """Over all hits, the time of the entry's transfer less that of the hit. It may be negative."""

    @property
    def hit_rate(self) -> float | None:
        return self.hits / (self.hits + self.misses) if self.hits or self.misses else None
