"""What a plain folder's origin tells of it, beyond the bytes that a check compares."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator

from inspector.model.text import count
from inspector.origins.base import ObjectAbsentError, OriginError
from inspector.origins.registry import open_origin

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
    for key in _keys_under(top, lambda path: path == real or is_left_out(path)):
        if time.monotonic() > deadline:
            whole = False
            break
        if key and not os.path.lexists(os.path.join(folder, key)):
            absent.append(key)
    if not absent:
        return (
            "" if whole else "The origin is too large to list: it may have files that are not here."
        )
    names = ", ".join(sorted(absent)[:_NAMED]) + (" and more" if len(absent) > _NAMED else "")
    number = f"{'' if whole else 'At least '}{count(len(absent), 'file')}"
    verb = "is" if len(absent) == 1 else "are"
    return f"{number} of the origin {verb} not in this folder: {names}."


def _keys_under(top: str, is_left_out: Callable[[str], bool]) -> Iterator[str]:
    """An empty key for whatever is no file, so that the caller can stop at any time."""
    waiting, start = [top], len(os.path.join(top, ""))
    while waiting:
        try:
            with os.scandir(waiting.pop()) as items:
                for item in items:
                    if item.is_dir(follow_symlinks=False) and not is_left_out(item.path):
                        waiting.append(item.path)
                    yield item.path[start:] if item.is_file() else ""
        except OSError:
            continue
