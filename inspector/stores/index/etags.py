"""An index whose only hashes are ETags. Many are MD5s, and many that look so are not."""

from __future__ import annotations

from dataclasses import replace

from inspector.model.errors import NotThisKindError
from inspector.stores.base import StoreOptions
from inspector.stores.index.proofs import first_with_its_hash, named_files
from inspector.stores.index.schema.values import read_digest
from inspector.stores.index.survey import Survey


def as_hashes(options: StoreOptions) -> StoreOptions:
    return replace(options, algorithm="md5", fields={**options.fields, "hash": "etag"})


def proven(path: str, survey: Survey, options: StoreOptions) -> Survey:
    """`survey`, if some file has its ETag for an MD5. A guess would condemn healthy files."""
    label = survey.roles.labels["hash"]
    files = named_files(path, survey, options, lambda value: read_digest(value, "md5"))
    if file := first_with_its_hash(files)[0]:
        note = f"{label} is taken for the hash, since it is the MD5 of {file}."
        return replace(survey, notes=(*survey.notes, note))
    raise NotThisKindError(
        f"{path} has no hash field but {label}, and no file shows that to be an MD5.",
        hint=f"If it is one, as on S3 without KMS encryption, say --field hash={label}.",
    )
