"""Whether a path lies on a filesystem that other machines may write unheard."""

from __future__ import annotations

import os

_REMOTE = (
    "nfs", "cifs", "smb", "afpfs", "afs", "ceph", "glusterfs", "lustre", "gpfs", "beegfs", "9p",
    "virtiofs", "vboxsf", "webdav", "davfs", "fuse.", "macfuse", "osxfuse", "ocfs2", "gfs2",
)  # fmt: skip


def is_remote(path: str) -> bool:
    import psutil

    real = os.path.realpath(path) + "/"
    above = [
        mount
        for mount in psutil.disk_partitions(all=True)
        if real.startswith(mount.mountpoint.rstrip("/") + "/")
    ]
    # Of two mounts on one folder the later covers the earlier.
    nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is not None and nearest.fstype.startswith(_REMOTE)
