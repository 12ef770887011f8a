"""Which processes have files open for writing. Linux tells; elsewhere psutil tells what it can."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_DELETED = " (deleted)"
_NO_FILES = ("/dev/null", "/dev/pts/", "/dev/tty", "/proc/", "/sys/", "/memfd:")


@dataclass(frozen=True)
class Holder:
    pid: int
    name: str
    user: str
    path: str
    deleted: bool = False
    """The file has lost its name, so what this process writes reaches nobody else."""

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid}, user {self.user})"


@dataclass(frozen=True)
class Census:
    holders: tuple[Holder, ...]
    hidden: int
    """How many processes could not be looked at."""


def writers_of(paths: Iterable[str]) -> list[Holder]:
    """Other processes that have one of these files open for writing."""
    wanted = {os.path.realpath(path) for path in paths}
    return [holder for holder in census(wanted.__contains__).holders if not holder.deleted]


def writers_under(places: Iterable[str]) -> Census:
    """Other processes that write these files, or files in these folders.

    Paths come back spelled through `places`, even where those are links.
    """
    spelled = {os.path.realpath(place).rstrip("/"): place.rstrip("/") for place in places}

    def respelled(path: str) -> str | None:
        for real, place in spelled.items():
            if path == real or path.startswith(real + "/"):
                return place + path[len(real) :]
        return None

    found = census(lambda path: respelled(path) is not None)
    holders = (
        Holder(one.pid, one.name, one.user, respelled(one.path) or one.path, one.deleted)
        for one in found.holders
    )
    return Census(tuple(holders), found.hidden)


def census(wanted: Callable[[str], bool]) -> Census:
    if not os.path.isdir("/proc/self/fd"):
        return _census_by_psutil(wanted)
    holders: list[Holder] = []
    hidden = 0
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if pid == os.getpid():
            continue
        try:
            paths = dict.fromkeys(_written_by(pid, wanted))
            if paths:
                name, user = _identity(pid)
                holders += (Holder(pid, name, user, path, deleted) for path, deleted in paths)
        except PermissionError:
            hidden += 1
        except OSError:
            continue  # it ended meanwhile
    return Census(tuple(holders), hidden)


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


def _identity(pid: int) -> tuple[str, str]:
    with open(f"/proc/{pid}/comm", errors="replace") as file:
        return file.read().strip(), user_name(os.stat(f"/proc/{pid}").st_uid)


def user_name(uid: int) -> str:
    import pwd

    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _census_by_psutil(wanted: Callable[[str], bool]) -> Census:
    """Without /proc the mode of an open file is unknown, so readers count as unseen."""
    import psutil

    holders: list[Holder] = []
    hidden = 0
    for process in psutil.process_iter():
        try:
            for file in process.open_files() if process.pid != os.getpid() else ():
                mode = getattr(file, "mode", None)
                if wanted(file.path) and mode is None:
                    hidden += 1
                elif wanted(file.path) and mode != "r":
                    holders.append(
                        Holder(process.pid, process.name(), process.username(), file.path)
                    )
        except psutil.AccessDenied:
            hidden += 1
        except psutil.Error:
            continue
    return Census(tuple(holders), hidden)


def last_boot() -> float:
    import psutil

    return psutil.boot_time()


def lasting_deletions(holders: Iterable[Holder], seconds: float = 0.3) -> list[Holder]:
    """Those that hold a deleted file now and a moment later.

    SQLite's last connection removes its files just before it closes them.
    """
    import time

    lost = [holder for holder in holders if holder.deleted]
    if not lost:
        return []
    time.sleep(seconds)
    still = set(writers_under({holder.path for holder in lost}).holders)
    return [holder for holder in lost if holder in still]
