"""Finds which restic cache belongs to a repository, by a file that they share.

A cache is named by the repository's id, but the repository keeps that id encrypted.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, repeat, zip_longest
from typing import NamedTuple, TypeVar

from inspector.model.entry import Trait
from inspector.model.text import count
from inspector.origins.base import ObjectAbsentError, Origin, OriginError, OriginUnreachableError
from inspector.origins.retry import with_retries
from inspector.stores.common.walk import walk

T = TypeVar("T")

_REMOTE_TRIES = 100
"""Files of one cache to ask a server for. Named by their hashes, the first are a fair sample."""
_MOST_FAILURES = 3


class Match(NamedTuple):
    """What the origin turned out to be to the caches. By default, nothing could be told."""

    traits: Mapping[str, int] = {}
    """What to add to the traits of each cache's entries."""
    other_traits: int = 0
    """The same for every other cache, such as one that appears later."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


def match_origin(spec: str, caches: Mapping[str, Sequence[Iterator[str]]]) -> Match:
    """`caches` gives each cache's names at its repository, apart for each kind of file."""
    from inspector.origins.registry import open_origin  # It is slow to import.

    origin = open_origin(spec)
    most = _REMOTE_TRIES if origin.remote else None
    # Only one cache can match, so they take turns and the others need not be asked to their end.
    questions = _in_turns(
        zip(repeat(cache), islice(_in_turns(kinds), most)) for cache, kinds in caches.items()
    )
    absent, failures = 0, dict.fromkeys(caches, 0)
    for cache, name in questions:
        if failures[cache] >= _MOST_FAILURES:
            continue
        try:
            if _holds(origin, name):
                return _matched(cache, len(caches) - 1)
            absent += 1
        except OriginUnreachableError:
            return Match()
        except OriginError:
            failures[cache] += 1
    return _unmatched(origin) if absent and not any(failures.values()) else Match()


def _matched(cache: str, others: int) -> Match:
    note = (
        f"The origin is repository {cache[:8]}. "
        f"Not compared with it: the cache of {count(others, 'other repository')}."
    )
    return Match({cache: Trait.SELF_HEALING}, Trait.MUTABLE, [note] if others else [])


def _unmatched(origin: Origin) -> Match:
    try:
        is_repository = _holds(origin, "config")
    except OriginError:
        return Match()
    if not is_repository:
        warning = "The origin holds no restic repository: is its disk mounted, and the path right?"
        return Match(warnings=[warning])
    listings = (each for kind in ("snapshots", "index") for each in walk(origin.folder or "", kind))
    if origin.folder and not any(listing.files for listing in listings):
        return Match(warnings=["The origin is a restic repository with no snapshot or index."])
    note = (
        "The cache shares no file with the origin, so it is taken for another repository's. "
        "If all that it holds was pruned or lost there, say --any-source."
    )
    return Match(other_traits=Trait.FOREIGN | Trait.SELF_HEALING, notes=[note])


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


def _in_turns(sources: Iterable[Iterator[T]]) -> Iterator[T]:
    return (item for turn in zip_longest(*sources) for item in turn if item is not None)
