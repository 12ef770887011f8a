"""One repair at a time for each store, and the locks of the store's owner."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from inspector.model.errors import InspectorError, RepairError
from inspector.model.step import OwnerLock
from inspector.repair import file_trees
from inspector.repair.bounds import Bounds, is_within
from inspector.repair.errors import as_failure
from inspector.system.files import open_regular
from inspector.system.locks import flock_holder, try_flock
from inspector.system.mounts import nearest_folder
from inspector.system.ownership import Ownership
from inspector.system.path_at import PathAt, closing_descriptor, pinned
from inspector.system.processes import describe_process, is_alive
from inspector.system.rename import rename_over

MOST_LOCKS = 200
"""Owner's locks held at once: each may cost a descriptor."""
_PATIENCE = 1.0
_STORE_PATIENCE = 0.5  # an owner, or a plan being shown, may hold the folder for an instant


@contextmanager
def store_lock(store: str, state: str) -> Iterator[None]:
    """Writes nothing. The state folder is locked too, since a store's folder may be moved away."""
    folders = [nearest_folder(os.path.realpath(store))]
    if os.path.isdir(state) and not os.path.samefile(state, folders[0]):
        folders.append(state)
    with ExitStack() as stack:
        for folder in folders:
            try:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                locked = try_flock(descriptor, seconds=_STORE_PATIENCE)
            except OSError as error:
                raise RepairError(
                    f"Cannot lock {folder}: {error.strerror}. Nothing was changed.",
                    hint="Run as the cache's owner, or with sudo.",
                ) from None
            if not locked:
                raise RepairError(
                    f"{store} is locked by {flock_holder(descriptor)}. Nothing was changed.",
                    hint="Wait for it to finish, then run the command again.",
                )
        yield


def require_free(lock: OwnerLock, bounds: Bounds) -> None:
    """Raise `RepairError` if the owner holds `lock` now. Writes nothing."""
    real = bounds.lock(lock)
    with suppress(FileNotFoundError):
        if lock.style == "flock":
            os.close(_flock(lock, _PATIENCE))
        else:
            with pinned(real) as spot:
                _dead_holders(lock, spot)


class OwnerLocks:
    """The owner's locks, from `take` until `close`."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._release = ExitStack()
        self._tried: dict[OwnerLock, InspectorError | None] = {}
        self._folders: list[str] = []
        self._patience = _PATIENCE

    def take(self, locks: Iterable[OwnerLock]) -> InspectorError | None:
        """Why one of `locks` cannot be had; None if all are held."""
        for lock in locks:
            if lock not in self._tried:
                self._tried[lock] = None
                try:
                    self._take(lock)
                except FileNotFoundError:
                    pass  # no file to lock, or no folder to lock in: the owner is not at work
                except (OSError, InspectorError) as error:
                    self._tried[lock], self._patience = as_failure(error, lock.path), 0
            if trouble := self._tried[lock]:
                return trouble
        return None

    def inside(self, folder: str) -> tuple[str, ...]:
        held = (lock for lock in self._folders if lock != folder and is_within(lock, folder))
        return tuple(os.path.relpath(lock, folder) for lock in held)

    def close(self) -> None:
        self._release.close()

    def _take(self, lock: OwnerLock) -> None:
        real = self._bounds.lock(lock)
        if lock.style == "flock":
            self._release.enter_context(closing_descriptor(_flock(lock, self._patience)))
            return
        holder = lock.holder.replace("{pid}", str(os.getpid()))
        with pinned(real) as spot:
            _take_folder(lock, spot, holder)
        self._folders.append(real)
        self._release.callback(_release_folder, real, holder)


def _flock(lock: OwnerLock, patience: float) -> int:
    descriptor, _ = open_regular(lock.path)
    if not try_flock(descriptor, seconds=patience):
        with closing_descriptor(descriptor):
            raise _busy(lock, flock_holder(descriptor))
    return descriptor


def _take_folder(lock: OwnerLock, spot: PathAt, holder: str) -> None:
    """As Borg does: a ready-made folder can be renamed only onto an empty one, or onto nothing."""
    ready = spot.beside(f"{spot.name}.cache-inspector.tmp")
    file_trees.remove(ready)
    if dead := _dead_holders(lock, spot):
        with spot.entered() as folder:
            for name in dead:
                with suppress(FileNotFoundError):
                    os.unlink(name, dir_fd=folder)
    os.mkdir(ready.name, 0o700, dir_fd=ready.folder)
    try:
        with ready.entered() as folder:
            with ready.child(folder, holder).creating() as file:
                Ownership.for_file_in(spot.folder).give_to(file)
            # The owner must be able to clear it, should we be killed.
            Ownership.for_folder_in(spot.folder).give_to(folder)
        rename_over(ready, spot)
    except OSError as error:
        file_trees.remove(ready)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            raise _busy(lock, "a process that has just started") from None
        raise


def _dead_holders(lock: OwnerLock, spot: PathAt) -> list[str]:
    """Raises `RepairError` unless every holder is a dead process of this host."""
    if not spot.exists():
        return []
    with spot.entered() as folder:
        names = os.listdir(folder)
    pattern = "([0-9]+)".join(map(re.escape, lock.holder.split("{pid}")))
    for name in names:
        found = re.fullmatch(pattern, name)
        if found is None:
            raise RepairError(
                f"{lock.owner}'s lock {lock.path} is held by {name}, which is not of this host.",
                hint=f"If no {lock.owner} is running there, remove that lock and try again.",
            )
        if int(found[1]) != os.getpid() and is_alive(int(found[1])):
            raise _busy(lock, describe_process(int(found[1])))
    return names


def _release_folder(real: str, holder: str) -> None:
    # It may have gone to quarantine with its folder. If it stays, it is a dead process's lock.
    with suppress(OSError), pinned(real) as spot:
        with spot.entered() as folder:
            os.unlink(holder, dir_fd=folder)
        os.rmdir(spot.name, dir_fd=spot.folder)


def _busy(lock: OwnerLock, holder: str) -> RepairError:
    return RepairError(
        f"{lock.owner}'s lock {lock.path} is held by {holder}.",
        hint=f"Wait for {lock.owner} to finish, then run the command again.",
    )
