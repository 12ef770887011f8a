"""What a store's listings say about its blobs."""

from __future__ import annotations

import os
from typing import Any

from msgspec import Struct

from inspector.model.entry import Entry, Flaw
from inspector.stores.base import StoreOptions
from inspector.stores.common.records import cause_of_torn, read_small, unreadable
from inspector.stores.named_by_hash.layouts import version_in_name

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
    """One reading of a store's listings. This one finds none. Only `read` may be slow."""

    def __init__(self, root: str, options: StoreOptions) -> None:
        self.root, self.options = root, options
        self.notes: list[str] = []
        self.needed: dict[str, None] = {}
        """Blobs whose absence is a fault, by their paths from `root`."""
        self.flawed: list[Entry] = []
        self._named: dict[int, Named] = {}

    def version(self) -> str:
        return version_in_name(self.root)

    def read(self) -> None:
        """Call `add` for each listed blob."""

    def at_origin(self, relative: str) -> tuple[str, str | None]:
        """A blob's name at the origin under check, and its source, if the store records one."""
        return relative, None

    def add(self, digits: str, named: Named) -> None:
        first = self._named.setdefault(_short(digits), named)
        first.others += first is not named

    def named(self, digits: str) -> Named | None:
        return self._named.get(_short(digits))

    def document(self, relative: str) -> dict[str, Any] | None:
        """The JSON object in a listing. One that cannot be had is noted in `flawed`."""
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
    import json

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
    """Enough to tell blobs apart, in a fifth of the memory."""
    return int(digits[:22], 16)
