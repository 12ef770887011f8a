"""Defines the errors that say why an object was not stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from inspector.model.errors import InspectorError


class TransferError(InspectorError):
    """The object did not arrive whole, or could not be kept. No entry was made."""


class MismatchError(TransferError):
    """What arrived, or what was read back, is not what it had to be."""

    def __init__(self, object_id: str, what: str, expected: object, found: object) -> None:
        self.object_id = object_id
        self.what = what
        """This is `size`, `hash`, `read-back` or `record`."""
        self.expected, self.found = str(expected), str(found)
        problem, hint = _MISMATCHES[what]
        super().__init__(f"{object_id} {problem}: expected {expected}, found {found}.", hint=hint)


_CHECK_DISK = "Check the disk, and what else writes to it."
_MISMATCHES = {
    "size": ("has the wrong size", "Nothing was stored. Check the size and the source."),
    "hash": ("has the wrong hash", "Nothing was stored. Check the expected hash and the source."),
    "read-back": ("did not read back as it was written", _CHECK_DISK),
    "record": ("has a record that did not read back as it was written", _CHECK_DISK),
}


@contextmanager
def writing_to(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TransferError(
            f"Cannot write to {place}: {error.strerror or error}.",
            hint="Check its free space and permissions, then try again.",
        ) from error
