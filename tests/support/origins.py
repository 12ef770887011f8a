"""Closes the origins that a process shares, so that no test sees another's."""

from inspector.origins import registry


def close_origins():
    while registry._origins:
        _, origin = registry._origins.popitem()
        origin.close()
