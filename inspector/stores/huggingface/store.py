"""The Hugging Face hub cache as a store, in each of the forms that its client writes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family
from inspector.model.errors import NotThisKindError, StoreError
from inspector.model.step import OwnerLock, QuarantineFile, Step
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.records import listing
from inspector.stores.common.walk import require_folder

if TYPE_CHECKING:
    from inspector.stores.huggingface.local_dir import LocalDir
    from inspector.stores.huggingface.repo import Repo

PUBLIC_HUB = "https://huggingface.co"
_REPO_TYPES = ("models--", "datasets--", "spaces--", "kernels--")
_NAMES_TRIED = 500
_EVIDENCE = (
    "A download with force_download, `hf cache prune` and `hf cache rm` destroy the evidence. "
    "A plain download hands out a damaged file again."
)


def _is_repo(path: str) -> bool:
    return os.path.basename(path).startswith(_REPO_TYPES) and any(
        os.path.isdir(f"{path}/{name}") for name in ("snapshots", "blobs", "refs")
    )


def _is_hub(path: str) -> bool:
    with suppress(OSError), os.scandir(path) as items:
        if any(_is_repo(item.path) for item in islice(items, _NAMES_TRIED)):
            return True
    return os.path.isdir(f"{path}/.locks") and os.path.isfile(f"{path}/CACHEDIR.TAG")


def _is_home(path: str) -> bool:
    """Even with no hub in it, so that no other kind of store looks into its token."""
    chosen = os.path.abspath(os.path.expanduser(os.environ.get("HF_HOME") or "/huggingface"))
    named = os.path.basename(path) == "huggingface" or path == chosen
    return (
        _is_hub(f"{path}/hub")
        or os.path.lexists(f"{path}/stored_tokens")
        or (named and os.path.lexists(f"{path}/token"))
    )


def _is_local_dir(path: str) -> bool:
    return os.path.isdir(f"{path}/.cache/huggingface/download")


class HuggingFaceStore(Store):
    kind = "huggingface"

    def __init__(self, path: str, options: StoreOptions) -> None:
        self._local: LocalDir | None = None
        self._repos: dict[str, Repo] = {}
        self._endpoint = (os.environ.get("HF_ENDPOINT") or PUBLIC_HUB).rstrip("/")
        notes = ["It records no URLs: --online asks $HF_ENDPOINT or the public hub, with no token."]
        if _is_repo(path):
            form, self._hub = "one repository of a hub cache", os.path.dirname(path)
        elif _is_local_dir(path):
            from inspector.stores.huggingface.local_dir import LocalDir

            form, self._hub, self._local = "files of --local-dir", path, LocalDir(path)
            notes = ["Only the files that the client downloaded are checked."]
        else:
            form, path = "hub cache", _hub_at(path)
            self._hub = path
        super().__init__(path, options)
        shared = f"{self._hub}/blobs"
        apart = path != self._hub and os.path.isfile(f"{shared}/.huggingface-shared-blobs")
        self.info = StoreInfo(
            Family.CONTENT,
            (path, shared) if apart else (path,),
            format=form,
            notes=tuple(notes),
            warnings=(_EVIDENCE,),
            isolation='--local-dir "$(mktemp -d)"'
            if self._local
            else 'HF_HUB_CACHE="$(mktemp -d)"',
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return any(fits(path) for fits in (_is_repo, _is_hub, _is_home, _is_local_dir))

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        named = {
            "HF_HUB_CACHE": "",
            "HUGGINGFACE_HUB_CACHE": "",
            "TRANSFORMERS_CACHE": "",
            "HF_HOME": "/hub",
            "XDG_CACHE_HOME": "/huggingface/hub",
        }
        places = [os.environ[name] + end for name, end in named.items() if os.environ.get(name)]
        places.append("~/.cache/huggingface/hub")
        return [os.path.abspath(os.path.expanduser(place)) for place in places]

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        if self._local:
            yield from self._local.entries()
            return
        names = sorted(item.name for item in listing(self.path, []))
        for name in names if self.path == self._hub else [os.path.basename(self.path)]:
            if name.startswith(_REPO_TYPES):
                yield from self._repo(name).entries()
                yield from self._repo(name).remains()

    def part_touched_by(self, path: str) -> str | None:
        from inspector.stores.huggingface.repo import REMAINS

        if path == self.path:
            return WHOLE_STORE
        if self._local:
            return self._local.part_touched_by(path)
        name, *rest = os.path.relpath(path, self._hub).split("/")
        if name == "blobs":  # a write to a shared file may make it an only copy in any repository
            return WHOLE_STORE if len(rest) == 2 and "." not in rest[1] else None
        if not name.startswith(_REPO_TYPES) or rest[:1] == [".no_exist"]:
            return None
        return name + REMAINS if rest[:1] == ["blobs"] and path.endswith(".incomplete") else name

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part == WHOLE_STORE:
            return self.entries()
        if self._local:
            return self._local.entries_of(part)
        return self._repo(part).remains() if "/" in part else self._repo(part).entries()

    def describe(self, entry: Entry) -> Mapping[str, str]:
        return self._keeper_of(entry).describe(entry)

    def locks_for(self, entry: Entry) -> Sequence[OwnerLock]:
        return self._keeper_of(entry).locks_for(entry)

    def command_to_refetch(self, entry: Entry) -> str:
        return self._keeper_of(entry).command_to_refetch(entry)

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        return [QuarantineFile(path) for path in self._keeper_of(entry).paths_to_evict(entry)]

    def steps_to_refetch(
        self, entry: Entry, source: str, digest: Digest, size: int
    ) -> Sequence[Step]:
        """A blob's name is its hash, so no other bytes may be put under it."""
        if entry.recorded and entry.recorded.hex != digest.hex:
            return []
        return super().steps_to_refetch(entry, source, digest, size)

    def _keeper_of(self, entry: Entry) -> Repo | LocalDir:
        return self._local or self._repo(entry.part)

    def _repo(self, part: str) -> Repo:
        from inspector.stores.huggingface.repo import Repo

        if (name := part.partition("/")[0]) not in self._repos:
            folder = os.path.join(self._hub, name)
            self._repos[name] = Repo(folder, self.path, self._endpoint, self.options.origin)
        return self._repos[name]


def _hub_at(path: str) -> str:
    if _is_hub(path):
        return path
    if not _is_home(path):
        raise NotThisKindError(
            f"{path} is not a Hugging Face cache: it holds no models-- or datasets-- folder.",
            hint="Give $HF_HOME, its hub folder, or a folder that --local-dir filled.",
        )
    if not os.path.isdir(hub := os.path.join(path, "hub")):
        raise StoreError(
            f"{path} is Hugging Face's home, but it has no hub folder of downloads.",
            hint="If $HF_HUB_CACHE is set, give that folder.",
        )
    return hub
