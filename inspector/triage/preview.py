"""Shows the rows of `Store.glimpse` in an empty catalog, until the store has been read."""

from __future__ import annotations

from collections.abc import Sequence

from inspector.triage.catalog.columns import Listing
from inspector.triage.catalog.writer import Catalog


class Preview:
    """A row that the real reading repeats keeps its number, so the console's cursor stays on it."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._shown: dict[object, Listing] = {}
        self._numbers: dict[object, int] = {}

    def show(self, listings: Sequence[Listing]) -> None:
        for number, listing in zip(self._catalog.add(listings), listings, strict=True):
            self._shown[listing.id], self._numbers[listing.id] = listing, number

    def add(self, listings: Sequence[Listing]) -> None:
        """Add listings of the real reading, except those that are shown already."""
        if self._shown:
            listings = [one for one in listings if self._shown.pop(one.id, None) != one]
        self._catalog.add(listings)

    def take_back_the_rest(self) -> None:
        self._catalog.remove([self._numbers[entry_id] for entry_id in self._shown])
