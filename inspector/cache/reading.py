"""Looks at a cache without writing to it."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from inspector.cache import layout, log, schema
from inspector.cache.records import LoggedTransfer, Record, Stats
from inspector.system.sqlite.connect import read_only


def read_stats(path: str | os.PathLike[str]) -> Stats:
    """The counters of the cache in the folder `path`. Unlike opening it, this writes nothing."""
    with _looking(os.fspath(path)) as database:
        return schema.stats(database) if database else Stats()


def holds_only_checksums(root: str) -> bool:
    with _looking(root) as database:
        traits = database and schema.traits_of(database, layout.index_path(root))
        return bool(traits and traits.checksums_only)


def records(root: str) -> Iterator[tuple[Record, bool]]:
    """Each entry, and whether other bytes have since been stored under its object id."""
    query = f"""
        SELECT {schema.RECORD_COLUMNS}, EXISTS (
            SELECT 1 FROM entries later WHERE later.object_id = entries.object_id
            AND later.finished_at > entries.finished_at AND +later.blake3 != entries.blake3)
        FROM entries"""
    with _looking(root, private=True) as database:
        for *row, superseded in database.execute(query) if database else ():
            yield Record._make(row), bool(superseded)


def running(root: str) -> set[int]:
    unfinished = _transfers(root, log.OPEN)
    return {transfer.id for transfer in unfinished} - set(log.killed(root, unfinished))


def interrupted(root: str) -> list[LoggedTransfer]:
    """The transfers that were cut or killed, whether or not a writer has noticed yet."""
    dead = log.killed(root, _transfers(root, log.OPEN))
    now = _transfers(root, f"{log.OPEN} OR {log.INTERRUPTED}")
    return [
        each if each.outcome else dead[each.id] for each in now if each.outcome or each.id in dead
    ]


def _transfers(root: str, condition: str) -> list[LoggedTransfer]:
    with _looking(root) as database:
        return schema.transfers(database, condition) if database else []


@contextmanager
def _looking(root: str, *, private: bool = False) -> Iterator[sqlite3.Connection | None]:
    """The connection is None if the cache is being made and has no tables yet."""
    path = layout.index_path(root)
    try:
        with read_only(path, private=private) as database:
            yield database if schema.traits_of(database, path) else None
    except (OSError, sqlite3.Error) as error:
        raise schema.unusable(path, error) from None
