"""How far a check has got."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Phase(StrEnum):
    READING = "reading the index"
    CHECKING = "checking"
    DONE = "done"


@dataclass(frozen=True)
class Progress:
    phase: Phase
    done: int
    total: int
    """While the index is being read: the entries found so far."""
    bytes: int
    seconds: float
    total_bytes: int | None = None
    """How many bytes the check must read, if the store says."""

    @property
    def rate(self) -> float:
        """Bytes a second."""
        return self.bytes / self.seconds if self.seconds else 0.0

    @property
    def fraction(self) -> float:
        if self.phase is not Phase.CHECKING:
            return float(self.phase is Phase.DONE)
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
