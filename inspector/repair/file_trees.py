"""Fingerprints, copies and removes whatever a name holds: a file, a link or a whole folder."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Collection, Iterator

from inspector.content.hashing import OWN_ALGORITHM, Hasher, digest_of, feed, new_hasher
from inspector.repair.journal.lines import Fingerprint, Move
from inspector.system.durable import SyncBatch, write_all
from inspector.system.ownership import Ownership
from inspector.system.path_at import PathAt, pinned
from inspector.system.timeouts import chunks_of


def file_fingerprint(hasher: Hasher) -> str:
    return f"file:{hasher.hexdigest()}"


def fingerprint_of(content: bytes) -> str:
    return f"file:{digest_of(content, OWN_ALGORITHM).hex}"


def fingerprint(item: PathAt, without: Collection[str] = ()) -> Fingerprint:
    """The kind and the BLAKE3 of what is there. `without` names paths inside a folder to omit."""
    status = item.status()
    if status is None:
        return None
    hasher = new_hasher(OWN_ALGORITHM)
    if stat.S_ISLNK(status.st_mode):
        hasher.update(os.fsencode(os.readlink(item.name, dir_fd=item.folder)))
        return f"link:{hasher.hexdigest()}"
    if stat.S_ISDIR(status.st_mode):
        with item.entered() as folder:
            for name, omitted in _children(folder, without):
                inner = fingerprint(item.child(folder, name), omitted)
                hasher.update(os.fsencode(f"{name}\0{inner}\0"))
        return f"folder:{hasher.hexdigest()}"
    if not stat.S_ISREG(status.st_mode):
        return f"special:{stat.S_IFMT(status.st_mode):o}"
    try:
        with item.reading() as descriptor:
            feed(chunks_of(descriptor), [hasher.update])
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EACCES, errno.EBADMSG):
            raise
        # A file on a bad sector can still be renamed out of the way.
        return f"unreadable:{status.st_size}:{status.st_mtime_ns}"
    return file_fingerprint(hasher)


def fingerprint_at(real: str, without: Collection[str] = ()) -> Fingerprint:
    try:
        with pinned(real) as item:
            return fingerprint(item, without)
    except FileNotFoundError:
        return None


def is_as_left(move: Move) -> bool:
    """Whether the move's path still holds what the move left there."""
    try:
        return fingerprint_at(move.path, move.locks) == move.after
    except OSError:
        return False


def _children(folder: int, without: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    for name in sorted(os.listdir(folder), key=os.fsencode):
        if name not in without:
            prefix = name + os.sep
            yield name, [path.removeprefix(prefix) for path in without if path.startswith(prefix)]


def copy(source: PathAt, target: PathAt, syncs: SyncBatch, without: Collection[str] = ()) -> None:
    """Copy with owner, mode, attributes and times. `target` must not exist."""
    status = os.stat(source.name, dir_fd=source.folder, follow_symlinks=False)
    times = (status.st_atime_ns, status.st_mtime_ns)

    def finish(original: int, made: int) -> None:
        syncs.add(made)
        Ownership.of(original).give_to(made)
        os.utime(made, ns=times)

    if stat.S_ISLNK(status.st_mode):
        name, folder = target.name, target.folder
        os.symlink(os.readlink(source.name, dir_fd=source.folder), name, dir_fd=folder)
        os.chown(name, status.st_uid, status.st_gid, dir_fd=folder, follow_symlinks=False)
        os.utime(name, ns=times, dir_fd=folder, follow_symlinks=False)
    elif stat.S_ISDIR(status.st_mode):
        os.mkdir(target.name, 0o700, dir_fd=target.folder)
        with source.entered() as original, target.entered() as made:
            for name, omitted in _children(original, without):
                copy(source.child(original, name), target.child(made, name), syncs, omitted)
            finish(original, made)
    elif stat.S_ISREG(status.st_mode):
        with source.reading() as original, target.creating() as made:
            for chunk in chunks_of(original):
                write_all(made, chunk)
            finish(original, made)
    else:
        reason = "a pipe, socket or device cannot be copied to another filesystem"
        raise OSError(errno.EPERM, reason, source.path)
    syncs.add(target.folder)


def remove(item: PathAt) -> None:
    """Delete the item for good. Use this only on duplicates, on our own files, and to purge."""
    status = item.status()
    if status is None:
        return
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(item.name, dir_fd=item.folder)
        return
    if status.st_dev != os.fstat(item.folder).st_dev:
        raise OSError(errno.EBUSY, "another filesystem is mounted in it", item.path)
    with item.entered() as folder:
        if not status.st_mode & stat.S_IWUSR:
            os.fchmod(folder, 0o700)
        for name in os.listdir(folder):
            remove(item.child(folder, name))
    os.rmdir(item.name, dir_fd=item.folder)
