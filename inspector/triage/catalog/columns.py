"""Says how verdicts, flags, hashes and sizes are held in the catalog's columns."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Final

from inspector.model.verdict import FAULTS, Verdict

VERDICTS = tuple(Verdict)
RANK = {verdict: rank for rank, verdict in enumerate(VERDICTS)}
OK, UNCHECKED, IN_FLIGHT = RANK[Verdict.OK], RANK[Verdict.UNCHECKED], RANK[Verdict.IN_FLIGHT]
LAST_FAULT = max(RANK[verdict] for verdict in FAULTS)
GONE = -1
"""A result has this in place of a rank if its entry no longer exists."""

HASH_DIGITS = 16
"""The catalog can search by so many leading digits of a hash."""
_LARGEST = (1 << 63) - 1

QUIET = f"(base >= {UNCHECKED} AND window IS NULL)"
"""Most rows meet this condition: they are `ok` or unchecked, and lie outside every window."""
AMONG = "IN (SELECT value FROM json_each(?))"
"""This tests against a list of any length, which `as_json` makes into one parameter."""


class Flag:
    """These are the bits of the column `flags`."""

    TEMPORARY: Final = 1
    INTERRUPTED: Final = 2
    SHALLOW: Final = 4
    """The entry holds bytes whose format was not checked to the end."""
    CONFIRMED_BY_ORIGIN: Final = 8
    COPY: Final = 16
    """The store holds the entry's bytes."""
    CELL: Final = 32
    """The bytes lie in a database."""
    UNREACHED: Final = 64
    """The origin as a whole did not answer."""
    REACHED: Final = 128
    UNPROVEN: Final = 256
    """The origin's object is not proven to be the right replacement."""


def as_json(values: Iterable[int | str]) -> str:
    return json.dumps(list(values))


def size_column(size: int | None) -> int | None:
    """A record may claim a size that is too large for SQLite."""
    return size if size is None or -_LARGEST < size < _LARGEST else None
