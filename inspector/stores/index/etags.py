"""An index whose only hashes are ETags. Many are MD5s, and many that look so are not."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from inspector.content.hashing import new_hasher
from inspector.model.errors import NotThisKindError
from inspector.stores.base import StoreOptions
from inspector.stores.index.layout import as_text, value_at
from inspector.stores.index.survey import Survey
from inspector.stores.index.values import read_digest
from inspector.stores.listed_files import path_under
from inspector.system.files import open_regular

_BYTES_TRIED = 64 << 20


def as_hashes(options: StoreOptions) -> StoreOptions:
    return replace(options, algorithm="md5", fields={**options.fields, "hash": "etag"})


def proven(path: str, survey: Survey, options: StoreOptions) -> Survey:
    """`survey`, if some file has its ETag for an MD5. A guess would condemn healthy files."""
    label = survey.roles.labels["hash"]
    room = _BYTES_TRIED
    for size, file, recorded in sorted(_files_of(path, survey, options)):
        room -= size
        if room >= 0 and _md5_of(file, size) == recorded:
            note = f"{label} is taken for the hash, since it is the MD5 of {file}."
            return replace(survey, notes=(*survey.notes, note))
    raise NotThisKindError(
        f"{path} has no hash field but {label}, and no file shows that to be an MD5.",
        hint=f"If it is one, as on S3 without KMS encryption, say --field hash={label}.",
    )


def _files_of(path: str, survey: Survey, options: StoreOptions) -> Iterator[tuple[int, str, str]]:
    """The size, path and ETag of each sampled file that is at hand."""
    routes = survey.roles.routes
    folders = filter(None, (options.root or os.path.dirname(path), options.origin))
    for folder in filter(os.path.isdir, folders) if "path" in routes else ():
        for record in survey.sample:
            digest = read_digest(value_at(record, routes["hash"]), "md5")
            name = as_text(value_at(record, routes["path"]))
            with suppress(OSError, ValueError):
                if digest and name and (file := path_under(os.path.abspath(folder), name)):
                    yield os.path.getsize(file), file, digest.hex


def _md5_of(path: str, size: int) -> str:
    hasher = new_hasher("md5")
    try:
        with open(open_regular(path)[0], "rb") as file:
            hasher.update(file.read(size))
    except OSError:
        return ""
    return hasher.hexdigest()
