"""Reads and appends a run's journal, a file of JSON lines that is locked while the run lives."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from inspector.model.errors import NewerFormatError, RepairError, StoredDataError
from inspector.repair.errors import refusal
from inspector.repair.journal.lines import FORMAT, Began, Ended, Header, Line
from inspector.repair.journal.state import JournalState
from inspector.system import durable
from inspector.system.files import closing_descriptor
from inspector.system.locks import flock_holder, try_flock
from inspector.system.processes import user_name

RESERVE = 128 * 1024
"""These bytes are set aside, so that a run can still end in order when the disk fills up."""


def is_live(path: str) -> bool:
    with closing_descriptor(os.open(path, os.O_RDONLY)) as descriptor:
        return not try_flock(descriptor, shared=True)


def read_state(path: str) -> JournalState:
    try:
        with open(path, "rb") as file:
            first = file.readline()
            fields = json.loads(first)
            if fields["format"] > FORMAT:
                raise NewerFormatError(path, fields["format"], FORMAT)
            state = JournalState(msgspec.convert(fields, Header), len(first))
            for text in file:
                fields = _parse(text)
                if fields is None and not (text.endswith(b"\n") and file.read(1)):
                    break  # a crash tore the last line, so what it announces was never begun
                state.add(msgspec.convert(fields, Line), len(text))
    except OSError as error:
        raise StoredDataError(
            f"Cannot read {path}: {error.strerror}.", hint="Run as the user who made the repair."
        ) from None
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.ValidationError):
        raise StoredDataError(
            f"The journal {path} is damaged. Nothing was changed.",
            hint="Move its folder away to go on without it; its quarantine stays as it is.",
        ) from None
    return state


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text) if text.endswith(b"\n") else None
    except ValueError:
        return None


def _encode(line: Header | Line) -> bytes:
    # msgspec's own encoder refuses the surrogates that stand for bytes in a name.
    return json.dumps(msgspec.to_builtins(line), separators=(",", ":")).encode() + b"\n"


class Journal:
    """A journal that is open for writing. `state` always reflects what has been written."""

    def __init__(self, path: str) -> None:
        self.path, self._reserve = path, path + ".reserve"
        self.cramped = False
        """The disk is full and the reserve is spent, so the run must end at the next safe point."""
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)
        try:
            self._claim()
            self.state = read_state(path)
            if os.fstat(self._descriptor).st_size > self.state.length:
                os.ftruncate(self._descriptor, self.state.length)
        except BaseException:
            os.close(self._descriptor)
            raise
        if self.state.ended is None:
            self._set_reserve_aside()

    @classmethod
    def create(cls, path: str, header: Header, lines: Sequence[Line]) -> Journal:
        """The journal appears with all of `lines`, or not at all."""
        staged = path + ".new"
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        with closing_descriptor(os.open(staged, flags, 0o600)) as descriptor:
            durable.write_all(descriptor, _encode(header) + b"".join(map(_encode, lines)))
            durable.sync(descriptor)
        os.rename(staged, path)
        durable.sync_new_folder(os.path.dirname(path))
        return cls(path)

    @classmethod
    def reopen(cls, path: str) -> Journal:
        try:
            return cls(path)
        except OSError as error:
            raise refusal(
                f"Cannot write to the journal {path}: {error.strerror}.",
                "Run as the user who made the repair.",
            ) from None

    def _claim(self) -> None:
        owner = os.fstat(self._descriptor).st_uid
        if owner != os.geteuid():
            raise refusal(
                f"The journal {self.path} belongs to {user_name(owner)}.",
                "Run the command as that user.",
            )
        if not try_flock(self._descriptor, seconds=2):  # a reader may be probing it
            raise RepairError(
                f"This repair is still being run by {flock_holder(self._descriptor)}.",
                hint="Wait for it to finish.",
            )

    def append(self, line: Line, *, sync: bool = False) -> None:
        """Write the whole line, or raise `OSError` and leave no part of it."""
        data = _encode(line)
        if isinstance(line, Ended):
            self._release_reserve()
        try:
            self._write(data, sync)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or self.cramped:
                raise
            self.cramped = True
            self._release_reserve()
            self._write(data, sync)
        self.state.add(line, len(data))
        if isinstance(line, Began) and not self.cramped:
            self._set_reserve_aside()

    def _write(self, data: bytes, sync: bool) -> None:
        try:
            durable.write_all(self._descriptor, data)
            if sync:
                durable.sync(self._descriptor)
        except OSError:
            os.ftruncate(self._descriptor, self.state.length)
            raise

    def _set_reserve_aside(self) -> None:
        """Call this only while the run is unfinished, so that a resume or undo cleans up a kill."""
        with suppress(OSError), open(self._reserve, "wb") as reserve:
            reserve.write(os.urandom(RESERVE))  # zeros may take no room

    def _release_reserve(self) -> None:
        with suppress(OSError):
            os.unlink(self._reserve)

    def close(self) -> None:
        self._release_reserve()
        os.close(self._descriptor)
