"""The objects of a DVC cache, each named by its hash. DVC 2's lie directly in the cache."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Trait
from inspector.stores.common.records import unreadable
from inspector.stores.dvc.project import OBJECTS

if TYPE_CHECKING:
    from inspector.stores.dvc.tracked import Output

OLD_HASH = "md5-dos2unix"
OTHER_OLD_HASHES = ("md5-dos2unix-blocks", "md5")
"""DVC's versions differ in what they take for text."""
TOP = "."
"""The part that holds whatever lies above the folders of objects."""

_SHARD = re.compile(r"[0-9a-f]{2}")
_REST = re.compile(r"[0-9a-f]{30}(?:\.dir)?")
_PART = re.compile(rf"((?:{OBJECTS}/)?[0-9a-f]{{2}})(?:/[^/]*)?")
_FOUND = Trait.FOUND_BY_FILE
_OBJECT = _FOUND | Trait.ADDRESSED | Trait.GIVEN | Trait.VERBATIM | Trait.ONLY_COPY


def name_of(md5: str, legacy: bool) -> str:
    """The object's path in a cache, which is also its path in a remote."""
    return f"{md5[:2]}/{md5[2:]}" if legacy else f"{OBJECTS}/{md5[:2]}/{md5[2:]}"


def is_object(path: str) -> bool:
    folder, _, rest = path.rpartition("/")
    return bool(_REST.fullmatch(rest) and _SHARD.fullmatch(folder.rpartition("/")[2]))


def part_of(name: str) -> str | None:
    """The folder of objects that `name`, a path in the cache, is or lies in."""
    found = _PART.fullmatch(name)
    return found[1] if found else None


class Objects:
    def __init__(self, cache: str, outputs: Mapping[str, Output], remote: str | None) -> None:
        self._cache, self._outputs, self._remote = cache, outputs, remote

    def entries(self) -> Iterator[Entry]:
        for folder in (f"{OBJECTS}/", ""):
            try:
                names = self._names_in(folder)
            except OSError as error:
                yield unreadable(folder or TOP, error, TOP)
                continue
            for name in names:
                if _SHARD.fullmatch(name):
                    yield from self.entries_of(folder + name)
                elif name.endswith(".tmp"):
                    yield self._temporary(folder + name, TOP)

    def entries_of(self, part: str) -> Iterator[Entry]:
        try:
            names = self._names_in(part)
        except OSError as error:
            yield unreadable(part, error, part)
            return
        legacy = len(part) == 2
        for rest in names:
            name = f"{part}/{rest}"
            if _REST.fullmatch(rest):
                output = self._outputs.get(name)
                converted = legacy and len(rest) == 30
                yield Entry(
                    name,
                    output.path if output else name,
                    Digest(OLD_HASH if converted else "md5", part[-2:] + rest[:30]),
                    f"{self._cache}/{name}",
                    _OBJECT,
                    size=output.size if output else None,
                    source=f"{self._remote}/{name}" if self._remote else None,
                    name=name,
                    part=part,
                    format=".json" if len(rest) > 30 else "",
                    also=OTHER_OLD_HASHES if converted else (),
                )
            elif rest.endswith(".tmp"):
                yield self._temporary(name, part)

    def _names_in(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(os.path.join(self._cache, folder)))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _temporary(self, name: str, part: str) -> Entry:
        return Entry(name, name, None, f"{self._cache}/{name}", _FOUND | Trait.TEMPORARY, part=part)
