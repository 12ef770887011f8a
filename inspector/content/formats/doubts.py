"""Examines bytes that a repair might install or record, for signs that they are not the object."""

from __future__ import annotations

from collections.abc import Iterable
from typing import BinaryIO

from inspector.content.formats.detect import inspect, missing_signature
from inspector.content.formats.subject import HEAD, Subject
from inspector.model.shape import Shape
from inspector.model.verdict import Cause


def find_doubt(
    stream: BinaryIO, name: str, size: int, rivals: Iterable[int | None] = ()
) -> tuple[Shape | None, Shape | None]:
    """What their format says, and why they are doubtful if they are.

    `rivals` are lengths at which a record or a copy says that the same bytes end.
    """
    shape, subject = inspect(stream, name, size, True), Subject(stream, size, deep=True)
    head, data_end = subject.read(0, HEAD), subject.unpadded_size()
    for end in {end for end in rivals if end and end < size}:
        # Several streams in a row are whole after each, so only more of them make a cut.
        goes_on = _is_whole(shape) and end < data_end
        if not goes_on and _is_whole(inspect(stream, name, end, True)):
            shape = Shape("other data follows the point at which it is whole", Cause.OVERLONG)
        elif shape is None and end >= data_end:
            return None, Shape("it only adds zeros to the cache's bytes", Cause.OVERLONG)
    if shape and shape.cause:
        return shape, shape
    if not size:
        return None, Shape("it is empty", Cause.EMPTY)
    if kind := missing_signature(head, name, whole=shape is not None):
        return shape, Shape(f"it does not begin as a {kind} file does", Cause.ALTERED)
    if shape is None and size - data_end >= min(HEAD, size):
        what = "ends in zeros that no format accounts for" if data_end else "holds only zeros"
        return None, Shape(f"it {what}", Cause.ZERO_FILLED)
    return shape, None


def _is_whole(shape: Shape | None) -> bool:
    return shape is not None and shape.cause is None
