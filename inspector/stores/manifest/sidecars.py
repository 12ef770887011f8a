"""Reads an ordinary sidecar at once. Any other is declined, and then read as a manifest."""

from __future__ import annotations

import os
import re

from inspector.model.digest import SIZES, Digest
from inspector.model.entry import Entry, Trait
from inspector.stores.manifest.naming import SIGNATURE_SUFFIXES
from inspector.system.files import open_regular

_NAME = re.compile(r"(\w[\w .+,=@~-]*[\w+~-]|\w)\.(md5|sha1|sha256|sha512)(?:sum)?", re.ASCII)
_LINE = re.compile(r"(([0-9a-fA-F]{32,128})(?: [ *]([ -~]+))?)\r?\n?")
_LONGEST = 1024


def plain_sidecar(root: str, part: str, siblings: frozenset[str]) -> Entry | None:
    """The entry of the sidecar at `part` under `root`. `siblings` are the names in its folder."""
    folder, slash, name = part.rpartition("/")
    named = _NAME.fullmatch(name)
    if not named or not siblings.isdisjoint([name + suffix for suffix in SIGNATURE_SUFFIXES]):
        return None
    try:
        descriptor, status = open_regular(f"{root}/{part}")
        try:
            content = os.read(descriptor, _LONGEST)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    target, algorithm = named.groups()
    line = _LINE.fullmatch(content.decode("ascii", "replace"))
    if not line:
        return None
    raw, digits, listed_name = line.groups()
    if len(digits) != 2 * SIZES[algorithm] or listed_name not in (None, target):
        return None
    key = folder + slash + target
    return Entry(
        f"{part}:{target}",
        key,
        Digest(algorithm, digits.lower()),
        f"{root}/{key}",
        Trait.ONLY_COPY | Trait.DOWNLOAD,
        raw,
        part=part,
        listed_at=status.st_mtime,
    )
