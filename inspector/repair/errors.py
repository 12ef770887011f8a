"""Why one action could not be made or undone."""

from __future__ import annotations

import errno

from inspector.model.errors import InspectorError, RepairError
from inspector.model.text import mask_urls

Failures = dict[int, InspectorError]
"""By the action's position in the plan."""


class ChangedError(RepairError):
    """The owner wrote the entry since we looked, so it is left alone."""


def as_failure(error: OSError | InspectorError, path: str) -> InspectorError:
    if isinstance(error, InspectorError):
        return error
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return RepairError(
        f"Could not change {path}: {error.strerror or error}.",
        hint="Free some space, or choose another disk with --quarantine." if full else "",
    )


def sentence(trouble: InspectorError) -> str:
    return mask_urls(str(trouble))
