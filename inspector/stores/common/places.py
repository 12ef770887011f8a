"""Turns the patterns of a kind's standard places into paths."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from glob import escape, glob


def fill_in(patterns: Iterable[str]) -> Iterator[str]:
    """What exists of these globs, which may begin with `~`, `$VARIABLE` or `{project}`."""
    for pattern in patterns:
        first, slash, rest = pattern.partition("/")
        if first == "{project}":
            starts = project_folders()
        elif first.startswith("$"):
            starts = [value] if (value := os.environ.get(first[1:])) else []
        else:
            starts = [first]
        for start in starts:
            yield from sorted(glob(escape(os.path.expanduser(start)) + slash + rest))


def project_folders() -> list[str]:
    """The working folder, and those above it as far as the top of its Git work tree, if in one."""
    try:
        folders = [os.getcwd()]
    except OSError:
        return []
    while not os.path.lexists(f"{folders[-1]}/.git"):
        if folders[-1] == "/":
            return folders[:1]
        folders.append(os.path.dirname(folders[-1]))
    return folders
