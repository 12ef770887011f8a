"""Says which entries the table lists, in what order, and which of them are marked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, count

from inspector.model.query import Order, Query
from inspector.model.verdict import FAULTS
from inspector.workbench.views import Change, Happening


@dataclass(frozen=True)
class View:
    text: str = ""
    typed: Query = field(default_factory=Query)
    """What `text` means."""
    faults_only: bool = False
    order: Order = Order.VERDICT
    reverse: bool = False

    @property
    def is_filtered(self) -> bool:
        return bool(self.text or self.faults_only)

    @property
    def query(self) -> Query:
        if not self.faults_only:
            return self.typed
        verdicts = FAULTS & (self.typed.verdicts or FAULTS)
        return replace(self.typed, verdicts=verdicts) if verdicts else Query(numbers=frozenset())

    def sorted_by(self, order: Order) -> View:
        """Choosing the same column again reverses it."""
        return replace(self, order=order, reverse=order is self.order and not self.reverse)


class Marks:
    """It stores a byte for each row number, since a set of a million would take 60 MB."""

    def __init__(self) -> None:
        self._flags = bytearray()
        self._removed_keys: set[str] = set()

    def __contains__(self, number: int) -> bool:
        return number < len(self._flags) and bool(self._flags[number])

    def __len__(self) -> int:
        return self._flags.count(1)

    def __iter__(self) -> Iterator[int]:
        return compress(count(), bytes(self._flags))

    def put(self, numbers: Iterable[int], marked: bool) -> None:
        flags = self._flags
        for number in numbers:
            if number >= len(flags):
                flags.extend(bytes(number + 4096 - len(flags)))
            flags[number] = marked

    def clear(self) -> None:
        self._flags, self._removed_keys = bytearray(), set()

    def follow(self, changes: Iterable[Change]) -> None:
        """An entry that leaves the store and comes back gets a new number, and its mark again."""
        for change in changes:
            if change.what is Happening.REMOVED and change.number in self:
                self.put([change.number], False)
                self._removed_keys.add(change.key)
            elif change.what is Happening.ADDED and change.key in self._removed_keys:
                self.put([change.number], True)
                self._removed_keys.remove(change.key)
