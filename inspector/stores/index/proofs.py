"""Tries a guess about an index on a few of its files, since a wrong one condemns them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from inspector.content.hashing import CHUNK, Chunks, is_available
from inspector.content.sample_proof import Sample, prove
from inspector.model.digest import Digest, algorithms_to_try
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import path_under
from inspector.stores.index.schema.layout import as_text, value_at
from inspector.stores.index.survey import Survey
from inspector.system.files import open_regular

_MOST_BYTES = 64 << 20


def named_files(
    path: str, survey: Survey, options: StoreOptions, read: Callable[[Any], Digest | None]
) -> Iterator[tuple[str, Digest]]:
    """Where each sampled file would lie, under the root and in the origin, and its hash."""
    routes = survey.roles.routes
    folders = filter(None, (options.root or os.path.dirname(path), options.origin))
    for folder in filter(os.path.isdir, folders) if "path" in routes else ():
        for record in survey.sample:
            digest = read(value_at(record, routes["hash"]))
            name = as_text(value_at(record, routes["path"]))
            if digest and name and (file := path_under(os.path.abspath(folder), name)):
                yield file, digest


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
