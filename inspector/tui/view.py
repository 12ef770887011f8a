"""Says which entries the table lists, and in what order."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from inspector.model.query import Order, Query
from inspector.model.verdict import FAULTS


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

    def next_sort(self) -> View:
        orders = list(Order)
        return self.sorted_by(orders[(orders.index(self.order) + 1) % len(orders)])
