"""How DVC names an object by its hash. The objects of DVC 2 lie directly in the cache."""

from __future__ import annotations

import re

from inspector.stores.dvc.project import OBJECTS

OLD_HASH = "md5-dos2unix"
OTHER_OLD_HASHES = ("md5-dos2unix-blocks", "md5")
"""DVC's versions differ in what they take for text."""
OBJECT_NAME = r"(?P<fan>[0-9a-f]{2})/(?P<hex>[0-9a-f]{30})(?P<listing>\.dir)?"


def name_of(md5: str, legacy: bool) -> str:
    """The object's path in a cache, which is also its path in a remote."""
    return f"{md5[:2]}/{md5[2:]}" if legacy else f"{OBJECTS}/{md5[:2]}/{md5[2:]}"


def is_object(path: str) -> bool:
    return bool(re.search(rf"/{OBJECT_NAME}\Z", path))
