"""Holds a fault back for a moment, in case it is only the owner at work."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from inspector.model.evidence import FailureKind, Obstacle
from inspector.system.files import stamp_at
from inspector.triage.catalog.codec import from_column, unpack_entry, unpack_evidence
from inspector.triage.catalog.columns import IN_FLIGHT, LAST_FAULT, Flag, Result, result_of
from inspector.triage.loader import MOMENT

_LOOKS = 3
_RESTLESS = Obstacle(FailureKind.CHANGING, "It was different each time that it was read.")


@dataclass
class Review:
    stand: list[Result] = field(default_factory=list)
    again: list[int] = field(default_factory=list)
    restless: list[Result] = field(default_factory=list)


class HeldFaults:
    def __init__(self) -> None:
        self._held: dict[int, tuple[float, Result]] = {}
        self._looks: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._held)

    def sift(self, results: list[Result]) -> list[Result]:
        """Keep the doubtful ones, and return those that can be recorded now."""
        final, due = [], time.monotonic() + MOMENT
        for result in results:
            number, base = result[:2]
            if 0 <= base <= LAST_FAULT or (
                base == IN_FLIGHT and number not in self._looks and not result[4] & Flag.TEMPORARY
            ):
                self._held[number] = due, Result._make(result)
            else:
                final.append(result)
                if self._looks:
                    self._looks.pop(number, None)
        return final

    def due(self) -> list[Result]:
        """Those that have waited long enough."""
        now = time.monotonic()
        return [result for due, result in self._held.values() if due <= now]

    def forget(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._held.pop(number, None)

    def review(self, due: list[Result], changed: set[int], busy: Mapping[str, str]) -> Review:
        """`changed` are the entries whose records were rewritten or removed meanwhile."""
        review = Review()
        for result in due:
            number = result.number
            self._held.pop(number, None)
            looks = self._looks.pop(number, 0) + 1
            if not (number in changed or result.base == IN_FLIGHT or _moved(result, busy)):
                review.stand.append(result)
            elif looks < _LOOKS or (number in changed and looks < _LOOKS * 3):
                self._looks[number] = looks
                review.again.append(number)
            else:
                review.restless.append(result)
        return review


def _moved(result: Result, busy: Mapping[str, str]) -> bool:
    if result.path is None or result.evidence is None:
        return False
    path, evidence = from_column(result.path), unpack_evidence(result.evidence)
    if not result.stamp and not evidence.kind(FailureKind.ABSENT):
        return False  # its bytes lie in a database, or were never read
    return path in busy or stamp_at(path) != result.stamp


def as_in_flight(result: Result, entry: bytes) -> Result:
    assert result.evidence is not None
    evidence = replace(unpack_evidence(result.evidence), cached_obstacle=_RESTLESS)
    return result_of(result.number, unpack_entry(entry), evidence)
