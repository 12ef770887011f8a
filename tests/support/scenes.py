"""Small real files with known times."""

import hashlib
import json
import os
import random
import stat
from datetime import UTC, datetime
from pathlib import Path

INCIDENT = datetime(2026, 3, 1, 2, 14, tzinfo=UTC).timestamp()
HOUR = 3600
LONG_AGO = INCIDENT - 240 * HOUR
LATER = INCIDENT + 99 * HOUR


def payload(name, size=20_000):
    return random.Random(name).randbytes(size)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def flipped(data, at=99):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def put(path, data, mtime=LONG_AGO):
    path, data = Path(path), data.encode() if isinstance(data, str) else data
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, (mtime, mtime))
    return data


def put_json(path, value, mtime=LATER):
    put(path, json.dumps(value, indent=2) + "\n", mtime)


def rot(path, change=flipped):
    """Change a file's bytes as a disk would: its mode and mtime stay."""
    path, before = Path(path), os.stat(path)
    path.chmod(before.st_mode | stat.S_IWUSR)
    path.write_bytes(change(path.read_bytes()))
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def snapshot(root, *, times=False):
    """Every name under `root` with its bytes, mode and owner; with `times`, its mtime too."""
    found = {}
    for path in [Path(root), *Path(root).rglob("*")]:
        status = path.lstat()
        regular = stat.S_ISREG(status.st_mode)
        held = sha256(path.read_bytes()) if regular else path.is_symlink() and os.readlink(path)
        found[str(path)] = held, status.st_mode, status.st_uid, times and status.st_mtime_ns
    return found
