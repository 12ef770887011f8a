"""Reads the hash of a record, from the chosen field or from another that holds the same."""

from __future__ import annotations

from binascii import unhexlify
from collections.abc import Callable, Iterator
from typing import Any

from inspector.model.digest import Digest, algorithm_named
from inspector.stores.base import StoreOptions
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.layout import (
    MAP_VALUE,
    Route,
    getter,
    leaves,
    names_along,
    value_at,
)
from inspector.stores.index.schema.values import DIGITS_OF_MD5, read_digest, read_shortened
from inspector.stores.index.survey import Survey


def hashes_in(record: Any, survey: Survey) -> Iterator[tuple[Route, Digest]]:
    """Every field of the record that is named as a hash of the same bytes as the chosen one."""
    chosen = survey.roles.routes.get("hash", ())
    qualifier = field_names.hash_qualifier(names_along(chosen, survey.layout)) or ""
    for route, value in leaves(record):
        along = names_along(route, survey.layout)
        is_bare_value = survey.layout.keyed and route == MAP_VALUE
        if is_bare_value or field_names.hash_qualifier(along) == qualifier:
            digest = read_digest(value, field_names.algorithm_in(along))
            if digest and (not is_bare_value or len(digest.hex) >= DIGITS_OF_MD5):
                yield route, digest


def hash_reader(survey: Survey, options: StoreOptions) -> Callable[[Any], Digest | None]:
    roles = survey.roles
    get_hash, default = getter(roles.routes.get("hash")), roles.algorithm
    stated_at = None if options.algorithm else roles.routes.get("algorithm")

    def parse(value: Any, algorithm: str) -> Digest | None:
        return read_digest(value, algorithm) or read_shortened(value, algorithm, roles.digits)

    usual = next(filter(None, (parse(get_hash(each), default) for each in survey.sample)), None)
    usual_length = len(usual.hex) if usual and usual.algorithm == default and not stated_at else -1

    def read(record: Any) -> Digest | None:
        value = get_hash(record)
        if type(value) is str and len(value) == usual_length:
            try:  # Most hashes are plain hex, and this is the quickest way to read one.
                return Digest(default, unhexlify(value).hex())
            except ValueError:
                pass
        algorithm = default
        if stated_at and (stated := value_at(record, stated_at)) and isinstance(stated, str):
            if not (named := algorithm_named(stated)):
                return None
            algorithm = named
        if (digest := parse(value, algorithm)) or value or "hash" in options.fields:
            return digest
        # An owner that changed its algorithm or its field names leaves records of both kinds.
        others = (digest for _, digest in hashes_in(record, survey))
        return max(others, key=lambda digest: len(digest.hex), default=None)

    return read
