"""Says what a file that is named by a hash should hold, so that its format can be checked."""

from __future__ import annotations

import re

from msgspec.structs import replace

from inspector.model.entry import Entry
from inspector.origins.key_paths import path_in_url, scheme_of

_NAMED_BY_HASH = re.compile(r"(?:^|[/_:-])[0-9a-f]{12,}(?:\.(?:bin|blob|body|cache|data?))?$")
ENDING = re.compile(r"(?:\.tar)?\.\w{1,8}$")


def with_format(entry: Entry) -> Entry:
    """`entry`, with the ending of its object's name where the key is only a hash."""
    if "://" in entry.key or not _NAMED_BY_HASH.search(entry.key):
        return entry
    name = entry.name or entry.source or ""
    ending = ENDING.search(path_in_url(name) if scheme_of(name) else name)
    return replace(entry, format=ending[0]) if ending else entry
