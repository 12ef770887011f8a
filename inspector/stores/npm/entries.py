"""Says what each line of npm's index, and each file that no line names, is."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from inspector.model.digest import SIZES, Digest
from inspector.model.entry import Entry, Flaw, Trait
from inspector.origins.key_paths import scheme_of
from inspector.stores.common.records import cause_of_torn, mtime_of
from inspector.stores.npm import buckets, releases
from inspector.stores.npm.buckets import REQUEST, TORN, IndexRecord, Line
from inspector.system.files import open_regular

_PACKED = "pacote:tarball:"
_ARCHIVES = (".tgz", ".tar.gz", ".tar")
_CONTENT = re.compile(r"/([a-z0-9]+)/([0-9a-f]{2})/([0-9a-f]{2})/([0-9a-f]+)$")
_SERVICE = re.compile(r"/-/(?:npm|v1|all|ping|whoami|package|user|org|team)(?:/|$)")
_TARBALL = re.compile(rb'"tarball"\s*:\s*"([^"]*)"')
_SEARCHED_AT_ONCE, _LONGEST_DIST = 1 << 16, 1 << 13


class _Kind(NamedTuple):
    key: str
    traits: int
    format: str = ""
    name: str | None = None
    source: str | None = None


def in_bucket(root: str, path: str, part: str) -> Iterator[Entry]:
    """The entries of one file of the index. Raises `OSError`."""
    live, torn = buckets.read_bucket(path)
    bucket = path[len(root) + 1 :]
    for variant, line in live.items():
        if line.record.integrity:
            entry = _entry(root, bucket, variant, line, part)
            # `npm cache clean KEY` deletes the content, and leaves the line before a tombstone.
            if not line.deleted or (entry.path and os.path.lexists(entry.path)):
                yield entry
    if torn:
        text = b"\n".join(torn)
        reason = "A line of this index file lacks its own checksum, so npm skips it."
        yield Entry(
            f"{TORN}:{bucket}",
            bucket,
            path=path,
            raw=os.fsdecode(text),
            written_at=mtime_of(path),
            part=part,
            locator=bucket,
            flaw=Flaw(reason, cause_of_torn(text, cut=not text.endswith(b"}"))),
        )


def unnamed(path: str, part: str) -> Entry | None:
    """A content file that no line names. npm still uses it when a lock file gives its hash."""
    found = _CONTENT.search(path)
    if not found or len(name := "".join(found.groups()[1:])) != SIZES.get(found[1], 0) * 2:
        return None
    integrity = f"{found[1]}-{base64.b64encode(bytes.fromhex(name)).decode()}"
    # It is only ever asked for by its hash, so whoever asks is the authority for that hash.
    traits = Trait.ADDRESSED | Trait.GIVEN | Trait.FOUND_BY_FILE | Trait.MUTABLE
    key = f"{integrity[:23]}... (no key)"
    return Entry(f"content:{name}", key, Digest(found[1], name), path, traits, part=part)


def _entry(root: str, bucket: str, variant: str, line: Line, part: str) -> Entry:
    record = line.record
    url = record.key[len(REQUEST) :] if record.key.startswith(REQUEST) else None
    kind = _fetched(root, record, url) if url else _not_fetched(record.key)
    digest = buckets.digest_in(record.integrity or "")
    size = record.size if isinstance(record.size, int) else None
    traits = kind.traits | Trait.ADDRESSED | (Trait.FOUND_BY_FILE if line.deleted else 0)
    # Only npm 6 kept this header; `size` is npm's own count. A coded body has another length.
    if record.answered("content-length") == str(size) and not record.answered("content-encoding"):
        traits |= Trait.SIZE_GIVEN
    # `npm cache verify` once renewed the line's own time.
    milliseconds = (record.metadata and record.metadata.time) or record.time
    return Entry(
        variant,
        kind.key,
        digest,
        buckets.content_path(root, digest) if digest else None,
        traits,
        os.fsdecode(line.text),
        size,
        milliseconds / 1000 if milliseconds else None,
        url or kind.source,
        etag=record.answered("etag") or None,
        name=kind.name,
        part=part,
        locator=bucket,
        flaw=None if digest else Flaw("Its integrity is no hash that can be read."),
        format=kind.format,
    )


def _not_fetched(key: str) -> _Kind:
    """What npm made itself has no origin. Another program's key is the object's name or URL."""
    if key.startswith(_PACKED):
        traits = Trait.DOWNLOAD | Trait.ONLY_COPY | Trait.MUTABLE
        return _Kind(key.removeprefix(_PACKED), traits, ".tgz")
    if key.startswith("security-advisory:"):
        return _Kind(key, Trait.DOWNLOAD | Trait.MUTABLE, ".json")
    if key.startswith("pacote:"):  # npm 6 kept manifests and packed folders under such keys.
        return _Kind(key, Trait.VERBATIM | Trait.ONLY_COPY | Trait.MUTABLE)
    if scheme_of(key):
        return _Kind(key, Trait.DOWNLOAD | Trait.ONLY_COPY, source=key)
    return _Kind(key, Trait.ONLY_COPY)


def _fetched(root: str, record: IndexRecord, url: str) -> _Kind:
    """The kind follows from what npm asked for, since the answer may have been an error page."""
    path = releases.path_of(url)
    if release := releases.release_at(path):
        given = Trait.GIVEN if _is_published(root, url, release, record.integrity or "") else 0
        return _Kind(str(release), Trait.DOWNLOAD | given, ".tgz", release.path)
    accept = record.asked("accept")
    if "json" in accept and (package := releases.package_at(path)):
        what = "short packument" if "install-v1" in accept else "packument"
        return _Kind(f"{package} ({what})", Trait.DOWNLOAD | Trait.MUTABLE, ".json")
    if path.endswith(_ARCHIVES):
        return _Kind(url, Trait.DOWNLOAD, name=path.lstrip("/"))
    if "json" in accept or "json" in record.answered("content-type"):
        return _Kind(url, Trait.DOWNLOAD | Trait.MUTABLE, ".json")
    if _SERVICE.search(path):
        return _Kind(url, Trait.DOWNLOAD | Trait.MUTABLE)
    # npm takes any other URL for a tarball, which need not be compressed.
    return _Kind(url, Trait.DOWNLOAD, ".tar", path.lstrip("/"))


def _is_published(root: str, url: str, release: releases.Release, integrity: str) -> bool:
    """Whether the cached packument states this hash for this release, which spares unpacking.

    It can only confirm: a packument may be older or newer than a republished tarball.
    """
    registry, found, _ = url.partition("?")[0].rpartition(release.path)
    if not found:
        return False
    key = REQUEST + registry + release.name.replace("/", "%2f")
    with suppress(OSError):  # The packument's own entry says why.
        live, _ = buckets.read_bucket(buckets.bucket_path(root, key))
        for line in live.values():
            digest = buckets.digest_in(line.record.integrity or "")
            tarball = digest and _tarball_with(buckets.content_path(root, digest), integrity)
            if tarball and str(releases.release_at(releases.path_of(tarball))) == str(release):
                return True
    return False


def _tarball_with(packument: str, integrity: str) -> str:
    """The URL in the `dist` that states `integrity`. The newest versions are at the end."""
    descriptor, status = open_regular(packument)
    text = integrity.encode()
    with open(descriptor, "rb"):
        for end in range(status.st_size, 0, -_SEARCHED_AT_ONCE):
            start = max(end - _SEARCHED_AT_ONCE - _LONGEST_DIST, 0)
            block = os.pread(descriptor, end - start + _LONGEST_DIST, start)
            at = block.rfind(text, 0, end - start + len(text))
            if at >= 0 and (dist := block.rfind(b'"dist"', 0, at)) >= 0:
                found = _TARBALL.search(block, dist)
                return os.fsdecode(found[1]) if found else ""
    return ""
