"""The folders that a search for checksum files or cached files leaves out."""

from __future__ import annotations

import os

OTHER_TOOLS_FOLDERS = frozenset({".m2", "archive-v0", "node_modules"})
"""The checksum files in these belong to another kind of store, not to the folder around them."""
VENV_MARKER = "pyvenv.cfg"

_NEVER_A_CACHE = frozenset({".git", ".hg", ".svn", "lost+found"})


def is_passed_over(folder_name: str) -> bool:
    """Whether a folder belongs to version control, to fsck or to our own quarantine."""
    # The quarantine may lie beside a store, and holds the sidecars that were evicted.
    return folder_name in _NEVER_A_CACHE or "cache-inspector-quarantine" in folder_name


def is_another_tools(top: str, relative: str) -> bool:
    """Whether a path below `top` lies in a virtual environment or a package manager's folder."""
    names = relative.split("/")
    folders = (os.path.join(top, *names[:depth]) for depth in range(1, len(names)))
    in_environment = any(os.path.lexists(f"{folder}/{VENV_MARKER}") for folder in folders)
    return in_environment or not OTHER_TOOLS_FOLDERS.isdisjoint(names)
