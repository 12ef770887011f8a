"""Finds the processes that have files open for writing.

On Linux this reads /proc itself, since psutil leaves out files that were deleted.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from inspector.system.files import kernel_text
from inspector.system.processes import user_of

_DELETED = " (deleted)"
_CLOSING_SECONDS = 0.3
_NO_FILES = ("/dev/null", "/dev/pts/", "/dev/tty", "/proc/", "/sys/", "/memfd:")


@dataclass(frozen=True)
class Holder:
    pid: int
    name: str
    user: str
    path: str
    deleted: bool = False
    """The file has lost its name, so what this process writes reaches nobody else."""
    certain: bool = True
    """This is False where the file's open mode cannot be seen, so the process may only read."""

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid}, user {self.user})"


@dataclass(frozen=True)
class OpenFiles:
    holders: tuple[Holder, ...]
    hidden: int
    """How many processes could not be looked at."""
    taken_at: float = field(default_factory=time.monotonic, compare=False)


def writers_of(paths: Iterable[str]) -> list[Holder]:
    """Other processes that have, or may have, one of these files open for writing."""
    wanted = {os.path.realpath(path) for path in paths}
    return [holder for holder in find_open_files(wanted.__contains__).holders if not holder.deleted]


def writers_under(places: Iterable[str]) -> OpenFiles:
    """Other processes that write these files, or files in these folders.

    Paths come back spelled through `places`, even where those are links.
    """
    spelled = {os.path.realpath(place).rstrip("/"): place.rstrip("/") for place in places}

    def respelled(path: str) -> str | None:
        for real, place in spelled.items():
            if path == real or path.startswith(real + "/"):
                return place + path[len(real) :]
        return None

    found = find_open_files(lambda path: respelled(path) is not None)
    holders = (replace(one, path=respelled(one.path) or one.path) for one in found.holders)
    return OpenFiles(tuple(holders), found.hidden)


def find_open_files(wanted: Callable[[str], bool]) -> OpenFiles:
    if not os.path.isdir("/proc/self/fd"):
        return _open_files_by_psutil(wanted)
    holders: list[Holder] = []
    hidden = 0
    pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    for pid in sorted(pids - {os.getpid()}):
        try:
            if paths := dict.fromkeys(_written_by(pid, wanted)):
                name, user = kernel_text(f"/proc/{pid}/comm").strip(), user_of(pid)
                holders += (Holder(pid, name, user, path, deleted) for path, deleted in paths)
        except PermissionError:
            hidden += 1
        except OSError:
            continue  # it ended meanwhile
    return OpenFiles(tuple(holders), hidden)


def _written_by(pid: int, wanted: Callable[[str], bool]) -> Iterator[tuple[str, bool]]:
    folder = f"/proc/{pid}/fd"
    for name in os.listdir(folder):
        try:
            target = os.readlink(f"{folder}/{name}")
            path = target.removesuffix(_DELETED)
            if not path.startswith("/") or path.startswith(_NO_FILES) or not wanted(path):
                continue
            # The link's own mode shows how the file was opened.
            if os.lstat(f"{folder}/{name}").st_mode & 0o200:
                yield path, path != target
        except FileNotFoundError:
            continue


def _open_files_by_psutil(wanted: Callable[[str], bool]) -> OpenFiles:
    """A holder whose mode cannot be seen is taken for a writer, unless it is our own worker."""
    import psutil

    holders: list[Holder] = []
    hidden = 0
    for process in psutil.process_iter():
        try:
            for file in process.open_files() if process.pid != os.getpid() else ():
                mode = getattr(file, "mode", None)
                if mode != "r" and wanted(file.path) and (mode or process.ppid() != os.getpid()):
                    name, user = process.name(), process.username()
                    holders.append(Holder(process.pid, name, user, file.path, certain=bool(mode)))
        except psutil.AccessDenied:
            hidden += 1
        except psutil.Error:
            continue
    return OpenFiles(tuple(holders), hidden)


def lasting_deletions(found: OpenFiles) -> list[Holder]:
    """The holders of deleted files in `found` that still hold them a moment later.

    SQLite's last connection removes its files just before it closes them.
    """
    lost = [holder for holder in found.holders if holder.deleted]
    if not lost:
        return []
    time.sleep(max(0, found.taken_at + _CLOSING_SECONDS - time.monotonic()))
    still = set(writers_under({holder.path for holder in lost}).holders)
    return [holder for holder in lost if holder in still]
