"""What the client writes down about files: their ETags, and listings of whole commits."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Flaw, Trait
from inspector.stores.common.records import LARGEST_RECORDS, read_small

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
NAMED_BY_HUB = Trait.ADDRESSED | Trait.GIVEN
_FRESH_START = re.compile(r"\.[0-9a-f]{8}\.incomplete$")


class Known(NamedTuple):
    digest: Digest | None = None
    also: tuple[str, ...] = ()
    size: int | None = None


class _File(msgspec.Struct):
    size: int
    blob_id: str
    lfs_sha256: str | None = None


class _Tree(msgspec.Struct):
    format_version: int
    files: dict[str, _File]


def by_etag(etag: str) -> Known:
    """64 digits are the SHA-256 of an LFS file, or else a blob's id in a SHA-256 repository."""
    if not OBJECT_ID.fullmatch(etag):
        return Known()
    if len(etag) == 40:
        return Known(Digest("git-sha1", etag))
    return Known(Digest("sha256", etag), ("git-sha256",))


def read_tree(path: str, on_torn: Callable[[bytes], None] = lambda _: None) -> dict[str, Known]:
    """Empty if it is absent, torn, of another version, or, as its mode is 0600, someone else's."""
    try:
        content = read_small(path, LARGEST_RECORDS)
        files = (tree := msgspec.json.decode(content, type=_Tree)).files
    except (OSError, msgspec.ValidationError):
        return {}
    except (ValueError, RecursionError):
        on_torn(content)
        return {}
    return {name: _known(file) for name, file in files.items()} if tree.format_version == 1 else {}


def _known(file: _File) -> Known:
    # The blob id of an LFS file is that of its pointer. A gated repository hides both.
    if not OBJECT_ID.fullmatch(name := file.lfs_sha256 or file.blob_id):
        return Known(size=file.size)
    of_git = "git-sha1" if len(name) == 40 else "git-sha256"
    return Known(Digest("sha256" if file.lfs_sha256 else of_git, name), (), file.size)


def remains(key: str, path: str, part: str) -> Entry:
    """Older clients wrote ETAG.incomplete and resume it; newer ones add a token and never do."""
    traits = Trait.TEMPORARY | (0 if _FRESH_START.search(path) else Trait.RESUMABLE)
    return Entry(f"remains:{key}", key, None, path, traits, part=part)


def not_followed(identity: str, key: str, part: str) -> Entry:
    flaw = Flaw("It is a link that leads out of the cache, and was not followed.")
    return Entry(identity, key, part=part, flaw=flaw)
