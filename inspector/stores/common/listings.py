"""What a store's listings say about its blobs."""

from __future__ import annotations

import json
import os
from typing import Any

from msgspec import Struct

from inspector.model.entry import Entry, Flaw
from inspector.stores.common.records import cause_of_torn, read_small, unreadable

_LARGEST_LISTING = 64 << 20


class Named(Struct, gc=False):
    owner: str
    """The package, image or model; empty where there is none."""
    name: str
    size: int | None
    others: int = 0
    """How many more times it is listed."""

    @property
    def key(self) -> str:
        return f"{self.owner}/{self.name}" if self.owner else self.name


class Listings:
    """The result of one reading of a store's listings."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.needed: set[str] = set()
        """Blobs whose absence is a fault, by their paths from `root`."""
        self.flawed: list[Entry] = []
        """An entry for each listing that could not be read."""
        self._named: dict[int, Named] = {}

    def add(self, digits: str, named: Named) -> None:
        first = self._named.setdefault(_short(digits), named)
        if first is not named:
            first.others += 1

    def named(self, digits: str) -> Named | None:
        return self._named.get(_short(digits))

    def document(self, relative: str) -> dict[str, Any] | None:
        """The JSON object in a listing. One that cannot be read is noted in `flawed`."""
        try:
            content = read_small(os.path.join(self.root, relative), _LARGEST_LISTING)
        except FileNotFoundError:
            return None
        except OSError as error:
            self.flawed.append(unreadable(relative, error, ""))
            return None
        if (found := json_object(content)) is None:
            cause = cause_of_torn(content, cut=content.lstrip().startswith(b"{"))
            flaw = Flaw("This listing is not whole JSON, so it names nothing.", cause)
            path = os.path.join(self.root, relative)
            self.flawed.append(Entry(relative, relative, path=path, flaw=flaw))
        return found


def json_object(content: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def size_in(record: dict[Any, Any]) -> int | None:
    size = record.get("size")
    return size if type(size) is int and 0 <= size < 1 << 62 else None


def _short(digits: str) -> int:
    """The start of a hash tells blobs apart, and takes a fifth of the memory."""
    return int(digits[:22], 16)
