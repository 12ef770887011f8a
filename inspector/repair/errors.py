"""Words the reasons why a repair, or one of its actions, could not be made or undone."""

from __future__ import annotations

import errno

from inspector.model.errors import InspectorError, RepairError

AS_OWNER = "Run as the cache's owner, or with sudo."

Failures = dict[int, InspectorError]
"""Errors by the position of their action in the plan."""


class ChangedError(RepairError):
    """The owner wrote the entry since we looked, so it is left alone."""


def being_written(path: str) -> ChangedError:
    return ChangedError(f"Its owner was writing {path}, so it was left alone.")


def refusal(reason: str, hint: str) -> RepairError:
    """The error for a command that stops before its first change."""
    return RepairError(f"{reason} Nothing was changed.", hint=hint)


def as_failure(error: OSError | InspectorError, path: str) -> InspectorError:
    if isinstance(error, InspectorError):
        return error
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return RepairError(
        f"Could not change {path}: {error.strerror or error}.",
        hint="Free some space, or choose another disk with --quarantine." if full else "",
    )
