"""What the filesystem under a path allows."""

from __future__ import annotations

import os
import re

_ESCAPE = re.compile(rb"\\([0-7]{3})")


def nearest_folder(path: str) -> str:
    """The absolute `path` if it is a folder, else the nearest folder above it."""
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def mount_points() -> dict[str, str]:
    """Every path at which something is mounted, with its filesystem's type. Empty without /proc."""
    try:
        with open("/proc/self/mountinfo", "rb") as table:
            return {
                _unescaped(line.split(b" ")[4]): _unescaped(
                    line.partition(b" - ")[2].split(b" ")[0]
                )
                for line in table
            }
    except OSError:
        return {}


def _unescaped(field: bytes) -> str:
    return os.fsdecode(_ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), field))


def is_remote(real: str) -> bool:
    """Whether the path is on NFS or SMB."""
    points = mount_points()
    while real not in points and real != os.sep:
        real = os.path.dirname(real)
    return points.get(real, "").startswith(("nfs", "cifs", "smb"))


def same_mount(one: str, other: str) -> bool:
    """Whether a rename can go between two folders, which need not exist yet."""
    points = mount_points()

    def mount_of(path: str) -> tuple[int, str]:
        point = folder = os.path.realpath(nearest_folder(path))
        while point not in points and point != os.sep:
            point = os.path.dirname(point)
        return os.stat(folder).st_dev, point

    return mount_of(one) == mount_of(other)


def free_bytes(path: str) -> int:
    """The room that this user has at `path`. Root may use the reserved blocks."""
    space = os.statvfs(nearest_folder(path))
    return space.f_frsize * (space.f_bfree if os.geteuid() == 0 else space.f_bavail)


def why_unwritable(folder: str) -> str | None:
    """A clause on why nothing can be created in `folder`, which need not exist yet."""
    existing = folder
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    if not os.path.isdir(existing):
        return f"{existing} is not a folder"
    if os.statvfs(existing).f_flag & os.ST_RDONLY:
        return f"{existing} is on a read-only filesystem"
    if not os.access(existing, os.W_OK | os.X_OK, effective_ids=True):
        return f"this user has no permission to write in {existing}"
    return None
