"""Describes the two tables in which caveman keeps payloads."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from inspector.model.digest import Digest
from inspector.system.sqlite.rows import Value


class Table(NamedTuple):
    name: str
    key: str
    payload: str
    hashed_in: str
    """The column that holds the payload's hash."""
    spelling: str
    """The pattern of that column's values, with the digits as its group."""
    algorithm: str
    provenance: tuple[str, ...]
    """The other small columns. A store may lack any of them."""

    def recorded(self, row: Mapping[str, Value]) -> Digest | None:
        value = row[self.hashed_in]
        found = re.fullmatch(self.spelling, value) if isinstance(value, str) else None
        return Digest(self.algorithm, found[1].lower()) if found else None


RECOVERIES = Table(
    "recoveries",
    key="handle",
    payload="original",
    hashed_in="handle",
    spelling="ccr_([0-9a-fA-F]{32})",
    algorithm="sha256-128",
    provenance=("created_at", "content_type", "compressor", "tokens_before", "tokens_after"),
)
TYPED_OBJECTS = Table(
    "typed_objects",
    key="object_id",
    payload="data",
    hashed_in="content_hash",
    spelling="sha256:([0-9a-fA-F]{64})",
    algorithm="sha256",
    provenance=(
        "object_type", "source", "created_at", "repository_state", "session_id",
        "transform_version", "currentness", "lifecycle", "original_byte_length",
        "stored_byte_length",
    ),
)  # fmt: skip
TABLES = (RECOVERIES, TYPED_OBJECTS)
