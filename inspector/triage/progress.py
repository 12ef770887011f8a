"""Says how far a check has got."""

from __future__ import annotations

import time
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct, field


class Phase(StrEnum):
    READING = "reading the index"
    CHECKING = "checking"
    DONE = "done"


@dataclass(frozen=True)
class Progress:
    phase: Phase
    done: int
    total: int
    """While the index is being read, this counts the entries found so far."""
    bytes: int
    seconds: float
    total_bytes: int | None = None
    """The check must read so many bytes, if the store gives every size."""

    @property
    def rate(self) -> float:
        """The rate is in bytes a second."""
        return self.bytes / self.seconds if self.seconds else 0.0

    @property
    def fraction(self) -> float:
        if self.phase is not Phase.CHECKING:
            return 1.0 if self.phase is Phase.DONE else 0.0
        by_count = self.done / max(self.total, 1)
        if not self.total_bytes:
            return by_count
        # Small files cost by their number and large ones by their size.
        weight = self.total_bytes / (self.total_bytes + self.total * 32768)
        return weight * min(self.bytes / self.total_bytes, 1) + (1 - weight) * by_count

    @property
    def seconds_left(self) -> float | None:
        if self.phase is not Phase.CHECKING or self.seconds < 0.5 or not self.fraction:
            return None
        return self.seconds * (1 - self.fraction) / self.fraction


class Pass(Struct):
    """This is the state of one pass over a store's entries."""

    phase: Phase
    total: int = 0
    total_bytes: int | None = None
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    retry_considered: bool = False
    retry_at: float | None = None
    """The entries whose origin did not answer are then tried once more."""
