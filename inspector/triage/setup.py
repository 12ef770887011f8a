"""Defines `Setup`: the parts that a check of one store works with."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from inspector.stores.base import Store
from inspector.triage.catalog.writer import Catalog
from inspector.triage.job import Job
from inspector.triage.loader import Loader
from inspector.triage.past_results import PastResults
from inspector.triage.windows.saved import SavedWindows
from inspector.triage.workers.pools import Workers


class Setup(Struct, frozen=True):
    loader: Loader
    catalog: Catalog
    past_results: PastResults
    windows: SavedWindows
    job: Job
    """This is the job as the settings give it. `CurrentJob` adds what a check learns."""
    start_workers: Callable[[int], Workers]
    """It starts the workers that suit so many entries."""
    listed_at: Callable[[str], float | None]
    """It says when the store's owner last wrote an index."""
    margin: float
    origin_folder: str | None
    remote: bool
    """Checking an entry may download it."""

    @property
    def store(self) -> Store:
        """The loader opens the store anew each time that it reads all of it."""
        return self.loader.store
