"""Finds which restic cache belongs to a repository, by a file that they share.

A cache is named by the repository's id, but the repository keeps that id encrypted.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest
from typing import TypeVar

from inspector.model.entry import Trait
from inspector.model.text import count
from inspector.origins.base import ObjectAbsentError, Origin, OriginError, OriginUnreachableError
from inspector.origins.registry import open_origin
from inspector.origins.retry import with_retries

T = TypeVar("T")

_REMOTE_TRIES = 100
"""Files of one cache to ask a server for. Named by their hashes, the first are a fair sample."""
_MOST_FAILURES = 3


@dataclass(frozen=True)
class Kinship:
    traits: Mapping[str, int] = field(default_factory=dict)
    """What to add to the traits of each cache's entries."""
    other_traits: int = 0
    """The same for every other cache, such as one that appears later."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def find_kinship(spec: str, caches: Mapping[str, Sequence[Iterator[str]]]) -> Kinship:
    """`caches` gives each cache's names at its repository, apart for each kind of file."""
    origin = open_origin(spec)
    most = _REMOTE_TRIES if origin.remote else None
    # In turns: only one cache can match, so the others need not be asked to their end.
    questions = _in_turns(_labelled(cache, kinds, most) for cache, kinds in caches.items())
    absent, failures = 0, dict.fromkeys(caches, 0)
    for cache, name in questions:
        if failures[cache] >= _MOST_FAILURES:
            continue
        try:
            if _holds(origin, name):
                return _matched(cache, len(caches) - 1)
            absent += 1
        except OriginUnreachableError:
            return Kinship()
        except OriginError:
            failures[cache] += 1
    return _unmatched(origin) if absent and not any(failures.values()) else Kinship()


def _matched(cache: str, others: int) -> Kinship:
    note = (
        f"The origin is repository {cache[:8]}. "
        f"Not compared with it: the cache of {count(others, 'other repository')}."
    )
    return Kinship({cache: Trait.SELF_HEALING}, Trait.MUTABLE, [note] if others else [])


def _unmatched(origin: Origin) -> Kinship:
    try:
        is_repository = _holds(origin, "config")
    except OriginError:
        return Kinship()
    if not is_repository:
        warning = "The origin holds no restic repository: is its disk mounted, and the path right?"
        return Kinship(warnings=[warning])
    if origin.folder and _is_bare(origin.folder):
        return Kinship(warnings=["The origin is a restic repository with no snapshot or index."])
    note = (
        "The cache shares no file with the origin, so it is taken for another repository's. "
        "If all that it holds was pruned or lost there, say --any-source."
    )
    return Kinship(other_traits=Trait.FOREIGN | Trait.SELF_HEALING, notes=[note])


def _is_bare(repository: str) -> bool:
    return not any(
        files
        for kind in ("snapshots", "index")
        for _, _, files in os.walk(os.path.join(repository, kind))
    )


def _holds(origin: Origin, name: str) -> bool:
    address = origin.locate(name, None)
    if address is None:
        raise OriginError("It has no address at the origin.")
    try:
        info = with_retries(partial(origin.stat, address))
    except ObjectAbsentError:
        return False
    if origin.silent_when_absent and not info.size:
        raise OriginError("The origin gave nothing for it.")
    return True


def _labelled(
    cache: str, kinds: Sequence[Iterator[str]], most: int | None
) -> Iterator[tuple[str, str]]:
    return ((cache, name) for name in islice(_in_turns(kinds), most))


def _in_turns(sources: Iterable[Iterator[T]]) -> Iterator[T]:
    return (item for turn in zip_longest(*sources) for item in turn if item is not None)
