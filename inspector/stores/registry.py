"""Finds the kind of store that a path holds. A kind is imported only when it is tried."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from importlib import import_module

from inspector.model.errors import NotThisKindError, StoreError, UsageError
from inspector.stores.base import Store, StoreOptions

ENTRY_POINT_GROUP = "cache_inspector.stores"

# In the order in which they are tried: the more particular first.
_BUILT_IN = {
    "caveman": "inspector.stores.caveman:CavemanStore",
    "verified": "inspector.stores.verified:VerifiedStore",
    "restic": "inspector.stores.restic:ResticStore",
    "restic-repository": "inspector.stores.restic_repository:ResticRepository",
    "borg": "inspector.stores.borg:BorgStore",
    "borg-repository": "inspector.stores.borg_repository:BorgRepository",
    "dvc": "inspector.stores.dvc:DvcStore",
    "huggingface": "inspector.stores.huggingface:HuggingFaceStore",
    "npm": "inspector.stores.npm:NpmStore",
    "git-lfs": "inspector.stores.named_by_hash:GitLfsStore",
    "pnpm": "inspector.stores.named_by_hash:PnpmStore",
    "oci": "inspector.stores.named_by_hash:OciStore",
    "ollama": "inspector.stores.named_by_hash:OllamaStore",
    "uv": "inspector.stores.wheels:UvStore",
    "venv": "inspector.stores.wheels:VenvStore",
    "maven": "inspector.stores.maven:MavenStore",
    "bagit": "inspector.stores.bagit:BagStore",
    "manifest": "inspector.stores.manifest:ManifestStore",
    "index": "inspector.stores.index:IndexStore",
    "folder": "inspector.stores.folder:FolderStore",
}


def kinds() -> dict[str, str]:
    """Every kind, with the class that implements it. Plug-ins come after the built-in ones."""
    from importlib.metadata import entry_points

    plug_ins = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    return _BUILT_IN | {name: target for name, target in plug_ins.items() if name not in _BUILT_IN}


def store_class(kind: str) -> type[Store]:
    target = _BUILT_IN.get(kind) or kinds().get(kind)
    if target is None:
        raise UsageError(f"Unknown kind {kind!r}.", hint=f"Use one of: {', '.join(kinds())}.")
    module, _, name = target.partition(":")
    found: type[Store] = getattr(import_module(module), name)
    return found


def open_store(path: str, options: StoreOptions, kind: str | None = None) -> Store:
    _require_readable(path)
    if kind:
        return store_class(kind)(path, options)
    refusal: NotThisKindError | None = None
    for candidate in _candidates():
        if candidate.recognises(path):
            try:
                return candidate(path, options)
            except NotThisKindError as error:
                refusal = refusal or error
    raise refusal or StoreError(
        f"{path} is not a cache that cache-inspector knows: no hashes were found in it.",
        hint="Give the path of the cache's index or checksum file, or name its --kind.",
    )


def standard_caches() -> Iterator[tuple[str, str]]:
    """The kind and path of each cache that lies in a standard place, once."""
    seen = set()
    for candidate in _candidates():
        for place in map(os.path.abspath, candidate.standard_places()):
            if os.path.realpath(place) not in seen and candidate.recognises(place):
                seen.add(os.path.realpath(place))
                yield candidate.kind, place


def _candidates() -> Iterator[type[Store]]:
    for kind in _BUILT_IN:
        try:
            found = store_class(kind)
        except (ImportError, AttributeError, SyntaxError):  # not written yet
            continue
        yield found
    yield from (store_class(kind) for kind in kinds() if kind not in _BUILT_IN)


def _require_readable(path: str) -> None:
    try:
        mode = os.stat(path).st_mode
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise StoreError(
                f"{path} is a pipe, socket or device, not a file or folder.",
                hint="Save its content to a file, and give that file.",
            )
        os.close(os.open(path, os.O_RDONLY))
    except (FileNotFoundError, NotADirectoryError):
        raise StoreError(
            f"{path} does not exist.", hint="Check the spelling, and that its disk is mounted."
        ) from None
    except PermissionError:
        raise StoreError(
            f"No permission to read {path}.", hint="Run as the cache's owner, or with sudo."
        ) from None
    except OSError as error:
        raise StoreError(
            f"Cannot open {path}: {error.strerror}.", hint="Check the path and its disk."
        ) from None
