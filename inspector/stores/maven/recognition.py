"""Tells the top of a Maven repository from other folders, by a sample of what lies below it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice

from inspector.stores.common.records import text_or_empty
from inspector.stores.common.walk import walk
from inspector.stores.maven.bookkeeping import BOOKKEEPING, METADATA, SIDECARS, TRACKING

_MARKS = (
    *TRACKING, ".pom", ".lastUpdated",
    *(kind + ending for kind in (".pom", ".jar") for ending in SIDECARS),
)  # fmt: skip
_STRAY = ""
_NO_STRAYS = (".", METADATA, "archetype-catalog")
_MOST_FILLED_FOLDERS, _MOST_FOLDERS, _MOST_NAMES, _MOST_POMS = 30, 300, 64, 8


def is_repository(path: str) -> bool:
    if path.endswith("/.m2/repository"):
        return os.path.isdir(path)
    marks, groups = [], []
    for mark in _some_marks(path):
        marks.append(mark)
        if mark.endswith(".pom") and (group := _group_in(f"{path}/{mark}")):
            # Only from the very top of a repository do the folders spell the groups.
            if group == ".".join(mark.split("/")[:-3]):
                return True
            groups.append(group)
            if len(groups) >= _MOST_POMS:
                break
    # The POMs may be what is broken or missing. Then only other files tell a repository from
    # a folder that holds one, or from downloads with a jar among them.
    if groups or _STRAY in marks or all(mark.endswith(".pom") for mark in marks):
        return False
    holds_one = os.path.isdir(f"{path}/repository")
    return not holds_one and _STRAY not in _some_marks(path, nearest_first=True)


def _some_marks(root: str, *, nearest_first: bool = False) -> Iterator[str]:
    """The paths of Maven's own files in a short walk, and `_STRAY` for each other file."""
    filled = 0
    for listing in islice(
        walk(root, nearest_first=nearest_first, limit=_MOST_NAMES), _MOST_FOLDERS
    ):
        listing.folders = [name for name in listing.folders if name[0] != "."]
        if not listing.files:
            continue  # A group holds only folders, and a purge leaves empty ones.
        *above, version = listing.folder.split("/")
        start = f"{above[-1]}-{version.removesuffix('SNAPSHOT')}" if len(above) > 1 else None
        is_mavens = start and any(name in TRACKING for name in listing.files)
        for name in listing.files:
            if start and (name in TRACKING or name.startswith(start)):
                if name.endswith(_MARKS):
                    yield listing.relative(name)
            elif not (is_mavens or name.startswith(_NO_STRAYS) or name.endswith(BOOKKEEPING)):
                yield _STRAY
        if (filled := filled + 1) >= _MOST_FILLED_FOLDERS:
            return


def _group_in(pom: str) -> str | None:
    """The POM's own group, or else its parent's."""
    head = re.split(r"<(?:dependenc|build|profiles|distribution)", text_or_empty(pom))[0]
    own = re.sub(r"(?s)<parent>.*?</parent>", "", head)
    found = re.search(r"<groupId>\s*([\w.-]+)\s*</groupId>", own + head)
    return found[1] if found else None
