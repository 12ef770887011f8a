"""Makes a private folder on a store's filesystem, and copies the store's database into it."""

from __future__ import annotations

import os
import shutil
import signal
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from inspector.system.locks import try_flock
from inspector.system.sqlite.reader import DatabaseReader, is_damage
from inspector.system.state import state_root

PREFIX = "cache-inspector-roundtrip-"

_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT)
_SURELY_LOCKED_AFTER = 60.0
_ENDINGS = ("", "-wal")


class Scratch(NamedTuple):
    folder: str
    refusal: OSError | None
    """This error is why the folder lies on another filesystem than the store."""


@contextmanager
def scratch_near(store: str) -> Iterator[Scratch]:
    """Make the folder, and be sure to remove it, since it holds secrets.

    It lies outside the store, unless nothing else on its filesystem is writable.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            _unwind_on_signals(stack)
        scratch = _create(os.path.realpath(store))
        stack.callback(shutil.rmtree, scratch.folder, ignore_errors=True)
        descriptor = os.open(scratch.folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        with suppress(OSError):
            try_flock(descriptor)
        _remove_abandoned(scratch.folder)
        yield scratch


def _create(store: str) -> Scratch:
    own = Path(store if os.path.isdir(store) else os.path.dirname(store))
    usual = [Path(place).resolve() for place in (tempfile.gettempdir(), "/var/tmp", state_root())]
    outside = [place for place in usual if not place.is_relative_to(own)]
    device, refusal = os.stat(store).st_dev, None
    for place in (*outside, *own.parents, own):
        try:
            if place.stat().st_dev == device:
                return Scratch(tempfile.mkdtemp(prefix=PREFIX, dir=place), None)
        except OSError as error:
            refusal = error if place == own else None
    refusal = refusal or OSError("the store is a mounted file")
    return Scratch(tempfile.mkdtemp(prefix=PREFIX), refusal)


def _remove_abandoned(ours: str) -> None:
    """Remove the folders of runs that were killed. A live run holds a lock on its folder."""
    for folder in Path(ours).parent.glob(f"{PREFIX}{'?' * 8}"):
        with suppress(OSError), ExitStack() as stack:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, descriptor)
            status = os.fstat(descriptor)
            old = time.time() - status.st_mtime > _SURELY_LOCKED_AFTER
            mine = status.st_uid == os.geteuid()
            if old and mine and str(folder) != ours and try_flock(descriptor):
                shutil.rmtree(folder)


def _unwind_on_signals(stack: ExitStack) -> None:
    """Turn the first fatal signal into an exit that cleans up, and let no second one stop that."""
    fatal = [each for each in _SIGNALS if signal.getsignal(each) not in (None, signal.SIG_IGN)]

    def unwind(number: int, _: object) -> None:
        for each in fatal:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    for each in fatal:
        stack.callback(signal.signal, each, signal.getsignal(each))
        signal.signal(each, unwind)


def database_size(path: str) -> int:
    files = (os.path.realpath(path) + ending for ending in _ENDINGS)
    return sum(map(os.path.getsize, filter(os.path.exists, files)))


def copy_database(path: str, copy: str) -> None:
    """Copy it page by page, so that a bad page stays bad. Raises `OSError`."""

    def back_up(source: sqlite3.Connection) -> None:
        with closing(sqlite3.connect(copy)) as target:
            target.execute("PRAGMA synchronous = OFF")
            source.backup(target)

    try:
        with closing(DatabaseReader(path)) as reader:
            reader.read(back_up)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise OSError(f"SQLite says: {error}") from error
        for ending in _ENDINGS:
            with suppress(FileNotFoundError):
                shutil.copyfile(os.path.realpath(path) + ending, copy + ending)
