"""What a file's own format says about whether it is whole."""

from __future__ import annotations

from msgspec import Struct

from inspector.model.verdict import Cause


class FormatCheck(Struct, frozen=True, array_like=True, gc=False):
    reason: str
    """A clause that can follow a colon: "the gzip stream ends early"."""
    cause: Cause | None = None
    """How the bytes are broken. None means that they are shown to be whole."""


def is_whole(shape: FormatCheck | None) -> bool:
    return shape is not None and shape.cause is None
