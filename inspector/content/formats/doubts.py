"""Examines bytes that a repair might install or record, for signs that they are not the object."""

from __future__ import annotations

from collections.abc import Collection
from typing import BinaryIO

from inspector.content.formats import error_pages
from inspector.content.formats.base import FileBytes
from inspector.content.formats.detect import inspect, missing_signature
from inspector.content.hashing import HEAD
from inspector.model.verdict import Cause, FormatCheck, is_whole


def find_doubt(
    stream: BinaryIO, name: str, size: int, rivals: Collection[int] = ()
) -> tuple[FormatCheck | None, FormatCheck | None]:
    """What the format of the bytes says, and the reason to doubt them if there is one.

    `rivals` are smaller sizes at which a record or a copy says that the same bytes end.
    """
    result, file = inspect(stream, name, size, True), FileBytes(stream, size, deep=True)
    data_end = file.unpadded_size()
    if is_whole(result):
        # A file of several streams is also whole when it is cut between two of them. That is
        # a cut all the same, unless the rest is only zeros or is as long as a second copy.
        ends = [end for end in rivals if end >= data_end or end * 2 == size]
    else:
        ends = list(rivals)
    if any(is_whole(inspect(stream, name, end, True)) for end in ends):
        result = FormatCheck("other data follows the point at which it is whole", Cause.OVERLONG)
    if result and result.cause:
        return result, result
    head = file.read(0, HEAD)
    if size and (kind := missing_signature(head, name, whole=result is not None)):
        return result, FormatCheck(f"it does not begin as a {kind} file does", Cause.ALTERED)
    # A whole format accounts for the zeros at its end.
    return result, doubt_in_ends(head, size, size if result else data_end, rivals)


def doubt_in_ends(
    head: bytes, size: int, data_end: int, rivals: Collection[int]
) -> FormatCheck | None:
    """The doubts that need no format. Only zeros follow `data_end`."""
    if not size:
        return FormatCheck("it is empty", Cause.EMPTY)
    if page := error_pages.error_page(head, ""):
        return FormatCheck(page, Cause.ERROR_PAGE)
    if any(end >= data_end for end in rivals):
        return FormatCheck("it only adds zeros to the cache's bytes", Cause.OVERLONG)
    if not data_end:
        return FormatCheck("it holds only zeros", Cause.ZERO_FILLED)
    if size - data_end >= HEAD:
        return FormatCheck("it ends in zeros, which may stand for lost data", Cause.ZERO_FILLED)
    return None
