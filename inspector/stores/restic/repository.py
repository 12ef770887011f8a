"""A restic repository in a folder. Each file is checked against its name, with no password."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from inspector.model.entry import Entry, Flaw
from inspector.model.errors import StoreError
from inspector.model.verdict import Cause
from inspector.stores.base import StoreOptions
from inspector.stores.common.repository_ids import ID, ids_in, is_id
from inspector.stores.common.tree import TreeStore
from inspector.stores.common.walk import list_folder
from inspector.stores.restic.cache import KINDS, NAMED_BY_HASH, TEMPORARY_NAME

_KINDS = KINDS | {"keys": "a key"}
_LEAST_CONFIG = 32 + 64
"""A config holds at least its nonce and MAC, and the repository's id."""


class ResticRepository(TreeStore):
    kind, title, subject = "restic-repository", "checked without its password", "repository"
    refusal = "is not a restic repository."
    hint = "Give the folder that holds its config, keys and data."
    folders = ("", "data")
    parts = r"snapshots|index|keys|data/[^/]+"
    files = rf"(?:{parts})/(?P<hex>{ID})"
    temporary = rf"(?:{parts})/{TEMPORARY_NAME}"
    shared_records = r"config|keys(?:/.+)?"
    traits = NAMED_BY_HASH
    unreadable_id = "{folder}"
    notes = ("Only `restic check`, with the password, can tell whether a file is gone.",)
    check_only = "A restic repository is the backup itself, and only restic may change it."

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if os.path.isdir(f"{path}/key"):
            raise StoreError(
                f"{path} has restic's legacy S3 layout, which cache-inspector does not read.",
                hint="Use restic check.",
            )

    @classmethod
    def recognises(cls, path: str) -> bool:
        if os.path.isdir(f"{path}/config"):
            return False  # Borg 2 has keys and indexes that are named by ids too.
        # A copy of a bucket has no empty folders, and a damaged repository may lack any one part.
        held = [kind for kind in _KINDS if os.path.isdir(f"{path}/{kind}")]
        has_config = os.path.isfile(f"{path}/config")
        if not (has_config or ("keys" in held and len(held) > 1)):
            return False
        return any(ids_in(f"{path}/{kind}", limit=8) for kind in held if kind != "data")

    def entries(self) -> Iterator[Entry]:
        """The config and the keys have no hash of their own, so only a plain loss is reported."""
        config = f"{self.path}/config"
        try:
            if (size := os.stat(config).st_size) < _LEAST_CONFIG:
                cause = Cause.TRUNCATED if size else Cause.EMPTY
                flaw = Flaw("It is too short to be a repository's config.", cause)
                yield Entry("config", "config", path=config, flaw=flaw)
        except OSError:
            yield Entry("config", "config", path=config)
        keys = list_folder(self.path, "keys")
        if not (keys.error or any(map(is_id, keys.files))):
            flaw = Flaw("It holds no key, so no password opens the repository.", Cause.EMPTY)
            yield Entry("no keys", "keys", flaw=flaw)
        yield from super().entries()

    def facts_of(self, entry: Entry) -> Mapping[str, str | None]:
        return {"What": _KINDS.get(entry.key.partition("/")[0])} if entry.recorded else {}
