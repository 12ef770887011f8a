"""Defines what a sample shows about an index, whether it is text or SQLite."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from inspector.model.digest import UNKNOWN
from inspector.model.errors import UsageError
from inspector.stores.base import StoreOptions
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.fields import listing
from inspector.stores.index.schema.layout import Layout
from inspector.stores.index.schema.roles import Roles, ambiguous, choose_roles
from inspector.stores.index.text import Damage


@dataclass(frozen=True)
class Survey:
    layout: Layout
    label: str
    """The format's name for people, such as "JSON map"."""
    roles: Roles = field(default_factory=Roles)
    sample: Sequence[Any] = ()
    notes: tuple[str, ...] = ()
    damage: Damage | None = None
    """It is set when the index is so broken that its layout cannot be told."""
    others: tuple[str, ...] = ()
    """The other lists or tables with hashes, which are not read."""


def surveyed(
    path: str,
    layout: Layout,
    label: str,
    sample: Sequence[Any],
    options: StoreOptions,
    declared: str = UNKNOWN,
    notes: tuple[str, ...] = (),
    others: tuple[str, ...] = (),
) -> Survey:
    """Choose the roles of the sample's fields. `declared` is an algorithm that the index names."""
    roles = choose_roles(path, layout, sample, options, declared)
    if others:
        notes += (not_checked(others),)
    layout = replace(layout, identity=roles.identity)
    return Survey(layout, label, roles, sample, notes, others=others)


def not_checked(labels: Sequence[str]) -> str:
    return f"The hashes in {listing(labels)} are not checked; --field records=NAME chooses them."


def choose_holder(path: str, labels: Sequence[str]) -> tuple[int, tuple[str, ...]]:
    """Which of several lists or tables with hashes is the index, and the others."""
    main = [label for label in labels if not any(map(field_names.is_side_list, label.split(".")))]
    if len(labels) > 1 and len(main) != 1:
        raise ambiguous(path, "records", labels)
    chosen = labels.index(main[0]) if main else 0
    return chosen, tuple(label for label in labels if label != labels[chosen])


def no_such_records(path: str, name: str, labels: Sequence[str]) -> UsageError:
    return UsageError(
        f"{path} has no records called {name!r}.",
        hint=f"In --field records=NAME use one of: {listing(labels)}.",
    )
