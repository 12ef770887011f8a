"""Stores that other packages add by entry point. A broken one never stops the others."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from inspector.model.errors import InspectorError, NotThisKindError, StoreError
from inspector.stores.base import Store, StoreOptions

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "cache_inspector.stores"


def installed() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # It is slow to import.

    try:
        points = entry_points(group=ENTRY_POINT_GROUP)
    except (ValueError, TypeError, OSError):  # Any package's torn entry_points.txt does this.
        return {}
    return {point.name: point for point in sorted(points, key=lambda point: point.name)}


def load(point: EntryPoint) -> type[Store]:
    with blamed_on(point.name):
        found = point.load()
        if not (isinstance(found, type) and issubclass(found, Store)):
            raise TypeError(f"{point.value} is no subclass of Store")
        if getattr(found, "kind", None) != point.name:
            raise TypeError(f"the kind of {point.value} must be its entry point's name")
    return found


@contextmanager
def blamed_on(kind: str) -> Iterator[None]:
    try:
        yield
    except InspectorError:
        raise
    except (Exception, SystemExit) as error:
        raise StoreError(_broken(kind, error), hint="Upgrade or uninstall it.") from None


def _broken(kind: str, error: BaseException) -> str:
    return f"The plug-in {kind} is broken ({type(error).__name__}: {error})."


class PlugIns:
    def __init__(self, skip: Container[str]) -> None:
        self.classes: list[type[Store]] = []
        self._failures: dict[str, str] = {}
        for kind, point in installed().items():
            try:
                if kind not in skip:
                    self.classes.append(load(point))
            except InspectorError as error:
                self._failures[kind] = error.message

    def failures(self) -> list[str]:
        """A sentence for each that failed."""
        return list(self._failures.values())

    @contextmanager
    def guard(self, candidate: type[Store]) -> Iterator[None]:
        """Notes a plug-in's own failure, and goes on. Its refusals, and our faults, pass."""
        try:
            yield
        except Exception as error:
            if isinstance(error, InspectorError) or candidate not in self.classes:
                raise
            self._failures[candidate.kind] = _broken(candidate.kind, error)

    def recognise(self, path: str) -> type[Store] | None:
        return next(self._recognising(path), None)

    def open(self, path: str, options: StoreOptions) -> Store | None:
        for candidate in self._recognising(path):
            with self.guard(candidate), suppress(NotThisKindError):
                return candidate(path, options)
        return None

    def _recognising(self, path: str) -> Iterator[type[Store]]:
        for candidate in self.classes:
            fits = False
            with self.guard(candidate), suppress(InspectorError):
                fits = candidate.kind not in self._failures and candidate.recognises(path)
            if fits:
                yield candidate
