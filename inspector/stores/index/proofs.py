"""Tries a guess about an index on a few of its files, since a wrong one condemns them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from inspector.content.hashing import CHUNK, is_available, new_hasher
from inspector.model.digest import Digest, algorithms_to_try
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import path_under
from inspector.stores.index.candidates import head_of
from inspector.stores.index.schema.layout import as_text, value_at
from inspector.stores.index.survey import Survey
from inspector.system.files import open_regular

ENOUGH_TO_DOUBT = 3
"""So many files that lack their hash, and none that has it, speak against the guess."""
_BYTES_TRIED = 64 << 20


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

    One that is empty or begins with zeros is not counted: a crash leaves many of those.
    """
    sized = {}
    for file, digest in files:
        with suppress(OSError, ValueError):
            sized[os.path.getsize(file), file] = digest
    room, failures = _BYTES_TRIED, 0
    for size, file in sorted(sized):
        digest = sized[size, file]
        names = [digest.algorithm] if digest.algorithm else algorithms_to_try(len(digest.hex))
        names = list(filter(is_available, names))
        room -= size * len(names)
        if room < 0:
            break
        with suppress(OSError):
            if digest.hex in _hashes_of(file, size, names):
                return file, failures
            failures += any(head_of(file))
    return None, failures


def _hashes_of(path: str, size: int, algorithms: Sequence[str]) -> list[str]:
    hashers = [new_hasher(name, size) for name in algorithms]
    with open(open_regular(path)[0], "rb") as file:
        for _ in range(0, size, CHUNK):
            chunk = file.read(CHUNK)
            for hasher in hashers:
                hasher.update(chunk)
    return [hasher.hexdigest() for hasher in hashers]
