"""Where a repair may act, and how it reports."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from inspector.model.run import ActionResult
from inspector.origins.base import Transfer

Fetch = Callable[[str], AbstractContextManager[Transfer]]
"""Makes one attempt to read a step's `source`. Raises `OriginError`."""


@dataclass(frozen=True)
class RepairTarget:
    """Undo, history and purge need only `store` and `state`: the store may no longer open."""

    store: str
    """The store's absolute path."""
    state: str
    """This store's own folder of user data. It may not exist yet."""
    folders: tuple[str, ...] = ()
    """With `index`, the only places that a repair may change."""
    index: str | None = None
    origins: tuple[str, ...] = ()
    """Local folders that are only ever read, even where they lie inside `folders`."""
    quarantine: str | None = None
    """The user's choice of folder."""


class Observer:
    """Follows a repair or an undo, from the thread that runs it. This one ignores everything."""

    def started(self, key: str, done: int, total: int) -> None:
        """Work begins on the entry `key`, after `done` of `total` entries."""

    def fetched(self, size: int) -> None:
        """`size` more bytes were downloaded."""

    def finished(self, result: ActionResult) -> None:
        pass

    def should_stop(self) -> bool:
        """Asked at every safe point, and between the chunks of a download."""
        return False
