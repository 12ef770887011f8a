"""A restic repository in a folder: each file against its name. No password, no lock, no repair."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, StoreError
from inspector.model.verdict import Cause
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.backup_folders import is_id, names_in
from inspector.stores.common.records import unreadable
from inspector.stores.restic.cache import KINDS, NAMED_BY_HASH, is_temporary

_KINDS = KINDS | {"keys": "a key"}
_LEAST_CONFIG = 32 + 64
"""Its nonce and MAC, and the repository's id."""


class ResticRepository(Store):
    kind = "restic-repository"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if not self.recognises(path):
            raise NotThisKindError(
                f"{path} is not a restic repository.",
                hint="Give the folder that holds its config, keys and data.",
            )
        if os.path.isdir(f"{path}/key"):
            raise StoreError(
                f"{path} has restic's legacy S3 layout, which cache-inspector does not read.",
                hint="Use restic check.",
            )
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format="checked without its password",
            notes=("Only `restic check`, with the password, can tell whether a file is gone.",),
            check_only="A restic repository is the backup itself, and only restic may change it.",
            subject="repository",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        # A copy of a bucket has no empty folders, and a damaged repository may lack any one part.
        if not (os.path.isdir(f"{path}/keys") or os.path.isfile(f"{path}/config")):
            return False
        if os.path.isdir(f"{path}/config"):
            return False  # Borg 2 has keys and indexes named by ids too
        held = [kind for kind in _KINDS if os.path.isdir(f"{path}/{kind}")]
        if len(held) + os.path.isfile(f"{path}/config") < 2:
            return False
        return any(_holds_ids(f"{path}/{kind}") for kind in held if kind != "data")

    def entries(self) -> Iterator[Entry]:
        yield from self._essentials()
        for kind in _KINDS:
            if kind != "data":
                yield from self._folder(kind)
        try:
            shards = names_in(f"{self.path}/data")
        except OSError as error:
            yield unreadable("data", error, WHOLE_STORE)
            return
        for shard in shards:
            yield from self._folder(f"data/{shard}")

    def part_touched_by(self, path: str) -> str | None:
        names = os.path.relpath(path, self.path).split("/")
        if names[0] == "data" and len(names) > 1:
            return f"data/{names[1]}"
        if names[0] in ("snapshots", "index"):
            return names[0]
        return WHOLE_STORE if names[0] in (".", "data", "keys", "config") else None

    def entries_of(self, part: str) -> Iterator[Entry]:
        return self.entries() if part == WHOLE_STORE else self._folder(part)

    def describe(self, entry: Entry) -> Mapping[str, str]:
        what = _KINDS.get(entry.key.partition("/")[0])
        return {"What": what} if what and entry.recorded else {}

    def _folder(self, part: str) -> Iterator[Entry]:
        try:
            names = names_in(f"{self.path}/{part}")
        except OSError as error:
            yield unreadable(part, error, part)
            return
        for name in names:
            key = f"{part}/{name}"
            path = f"{self.path}/{key}"
            if is_id(name):
                yield Entry(key, key, Digest("sha256", name), path, NAMED_BY_HASH, part=part)
            elif is_temporary(name):
                yield Entry(key, key, path=path, traits=Trait.TEMPORARY, part=part)

    def _essentials(self) -> Iterator[Entry]:
        """What has no hash to be checked by is an entry only where it is plainly lost."""
        config = f"{self.path}/config"
        try:
            if (size := os.stat(config).st_size) < _LEAST_CONFIG:
                cause = Cause.TRUNCATED if size else Cause.EMPTY
                flaw = Flaw("It is too short to be a repository's config.", cause)
                yield Entry("config", "config", path=config, flaw=flaw)
        except OSError:
            yield Entry("config", "config", path=config)
        with suppress(OSError):  # the folder's own entry says why
            if not any(map(is_id, names_in(f"{self.path}/keys"))):
                flaw = Flaw("It holds no key, so no password opens the repository.", Cause.EMPTY)
                yield Entry("no keys", "keys", flaw=flaw)


def _holds_ids(folder: str) -> bool:
    try:
        with os.scandir(folder) as found:
            return any(is_id(item.name) for item, _ in zip(found, range(8), strict=False))
    except OSError:
        return False
