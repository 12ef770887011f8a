"""Holds what a file's own format says about whether it is whole."""

from __future__ import annotations

from msgspec import Struct

from inspector.model.verdict import Cause


class FormatCheck(Struct, frozen=True, array_like=True, gc=False):
    reason: str
    """This is a clause that can follow a colon: "the gzip stream ends early"."""
    cause: Cause | None = None
    """This says how the bytes are broken. None means that they are shown to be whole."""


def is_whole(check: FormatCheck | None) -> bool:
    return check is not None and check.cause is None
