"""Rows to show while a store reads ahead: see `Store.glimpse`."""

from __future__ import annotations

from collections.abc import Sequence

from inspector.triage.catalog.columns import Listing
from inspector.triage.catalog.writer import Catalog


class Preview:
    """Fills an empty catalog. A row that the reading bears out keeps its number, and the cursor."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._shown: dict[object, tuple[int, Listing]] = {}

    def show(self, listings: Sequence[Listing]) -> None:
        numbered = zip(self._catalog.add(listings), listings, strict=True)
        self._shown |= {listing[0]: (number, listing) for number, listing in numbered}

    def add(self, listings: Sequence[Listing]) -> None:
        if shown := self._shown:
            listings = [each for each in listings if shown.pop(each[0], (0, None))[1] != each]
        self._catalog.add(listings)

    def take_back_the_rest(self) -> None:
        self._catalog.remove([number for number, _ in self._shown.values()])
