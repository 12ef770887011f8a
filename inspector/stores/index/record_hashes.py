"""Reads the hashes of records, and tries them on a few files to prove a guess."""

from __future__ import annotations

import os
from binascii import unhexlify
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from inspector.content.hashing import CHUNK, Chunks, is_available
from inspector.content.sample_proof import Sample, prove
from inspector.model.digest import Digest, algorithm_named, algorithms_to_try
from inspector.stores.base import StoreOptions
from inspector.stores.index.schema import field_names
from inspector.stores.index.schema.layout import MAP_VALUE, Route, getter, leaves, value_at
from inspector.stores.index.schema.values import DIGITS_OF_MD5, read_digest, read_shortened
from inspector.stores.index.survey import Survey
from inspector.system.files import open_regular

_MOST_BYTES = 64 << 20


def hashes_in(record: Any, survey: Survey) -> Iterator[tuple[Route, Digest]]:
    """Every field of the record that is named as a hash of the same bytes as the chosen one."""
    chosen = survey.roles.routes.get("hash", ())
    qualifier = field_names.hash_qualifier(survey.layout.names_along(chosen)) or ""
    for route, value in leaves(record):
        along = survey.layout.names_along(route)
        is_bare_value = survey.layout.keyed and route == MAP_VALUE
        if is_bare_value or field_names.hash_qualifier(along) == qualifier:
            digest = read_digest(value, field_names.algorithm_in(along))
            if digest and (not is_bare_value or len(digest.hex) >= DIGITS_OF_MD5):
                yield route, digest


def hash_reader(survey: Survey, options: StoreOptions) -> Callable[[Any], Digest | None]:
    roles, default = survey.roles, survey.algorithm
    hashes, get_hash = roles.chosen["hash"], getter(roles.routes["hash"])
    stated_at = None if options.algorithm else roles.routes.get("algorithm")

    def parse(value: Any, algorithm: str) -> Digest | None:
        return read_digest(value, algorithm) or read_shortened(value, algorithm, hashes.digits)

    usual = next(filter(None, (parse(value, default) for value in hashes.values)), None)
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


def first_with_its_hash(files: Iterable[tuple[str, Digest]]) -> tuple[str | None, int]:
    """The smallest file that has the hash beside it, and how many were tried in vain.

    A file that is empty or begins with zeros is not counted, since a crash leaves many of those.
    """
    samples = []
    for file, digest in dict(files).items():
        names = [digest.algorithm] if digest.algorithm else algorithms_to_try(len(digest.hex))
        candidates = [Digest(name, digest.hex) for name in names if is_available(name)]
        with suppress(OSError, ValueError):
            size = os.path.getsize(file)
            samples.append(Sample(file, size, candidates, partial(_read, file, size)))
    proof = prove(sorted(samples, key=lambda sample: sample.name), most_bytes=_MOST_BYTES)
    return proof.name, len([head for head in proof.misses if any(head)])


def _read(path: str, size: int) -> Iterator[tuple[int, Chunks]]:
    with open(open_regular(path)[0], "rb") as file:
        # It stops at `size`, since a file that is being written may never end.
        yield size, (file.read(CHUNK) for _ in range(0, size, CHUNK))
