"""What a plain folder's origin tells of it, beyond the bytes that a check compares."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from inspector.model.text import count
from inspector.origins.base import ObjectAbsentError, OriginError
from inspector.origins.registry import open_origin
from inspector.stores.common.walk import walk

_SECONDS_TO_LIST = 0.5
_NAMED = 3


def origin_has(spec: str, key: str) -> bool | None:
    """None if the origin cannot say."""
    origin = open_origin(spec)
    try:
        if (address := origin.locate(key, None)) is None:
            return False
        return bool(origin.stat(address).size) or not origin.silent_when_absent
    except ObjectAbsentError:
        return False
    except OriginError:
        return None


def note_on_absent(spec: str, folder: str, is_left_out: Callable[[str], bool]) -> str:
    """A sentence on the files that only the origin has. Only a local one is cheap to list."""
    if not (top := open_origin(spec).folder):
        return ""
    real, deadline = os.path.realpath(folder), time.monotonic() + _SECONDS_TO_LIST
    absent, whole = [], True
    for listing in walk(top):
        paths = {name: os.path.join(listing.path, name) for name in listing.folders}
        listing.folders = [n for n, path in paths.items() if path != real and not is_left_out(path)]
        for key in map(listing.relative, listing.files):
            if time.monotonic() > deadline:
                break
            if not os.path.lexists(f"{folder}/{key}") and os.path.isfile(f"{top}/{key}"):
                absent.append(key)
        if time.monotonic() > deadline:
            whole = False
            break
    if not absent:
        return (
            "" if whole else "The origin is too large to list: it may have files that are not here."
        )
    names = ", ".join(sorted(absent)[:_NAMED]) + (" and more" if len(absent) > _NAMED else "")
    number = f"{'' if whole else 'At least '}{count(len(absent), 'file')}"
    verb = "is" if len(absent) == 1 else "are"
    return f"{number} of the origin {verb} not in this folder: {names}."
