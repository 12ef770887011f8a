"""Edits the records of text files: many edits, one rewrite, one exchange of names."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import count
from typing import NamedTuple

from inspector.model.errors import InspectorError, RepairError
from inspector.model.step import Book, EditOutcome
from inspector.model.text import printable
from inspector.repair import file_trees
from inspector.repair.errors import ChangedError, Failures, as_failure
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.journal.lines import Move, Part
from inspector.stores.registry import store_class
from inspector.system.durable import write_all
from inspector.system.files import stamp_at, stamp_of
from inspector.system.locks import Lease
from inspector.system.mounts import is_remote
from inspector.system.open_files import writers_of
from inspector.system.ownership import Ownership
from inspector.system.path_at import pinned
from inspector.system.timeouts import chunks_of

_PATIENCE, _FEWEST_TRIES = 3.0, 5
_LONGEST_PAUSE = 0.05


class BusyError(RepairError):
    """A process holds the book open for writing."""


class Rewrite(NamedTuple):
    book: Book
    path: str
    parts: Sequence[Part]
    undoes: Move | None = None


def busy_books(paths: Iterable[str]) -> dict[str, RepairError]:
    """Those that a process holds open for writing: it would go on writing to the old file."""
    return {
        holder.path: BusyError(
            f"{printable(str(holder))} has {holder.path} open for writing.",
            hint="Stop it or wait for it to finish, then run the command again.",
        )
        for holder in writers_of(paths)
    }


def require_one_name(path: str, status: os.stat_result) -> None:
    if status.st_nlink > 1:
        raise RepairError(
            f"{path} is hard-linked: it has {status.st_nlink} names, and a repair cannot keep "
            "the others as they should be.",
            hint="Replace it with a copy of itself (cp -p, then mv), and run the command again.",
        )


def rewrite(session: ActiveRun, requests: Sequence[Rewrite]) -> Failures:
    troubles: Failures = {}
    while requests:  # two books may lie in one file
        distinct = {request.path: request for request in requests}
        requests = [request for request in requests if distinct[request.path] is not request]
        _persist(session, list(distinct.values()), troubles)
    return troubles


def _persist(session: ActiveRun, waiting: list[Rewrite], troubles: Failures) -> None:
    """Try until each rewrite has fitted between two of its owner's writes."""
    deadline = time.monotonic() + _PATIENCE
    for tries in count(1):
        failed, waiting = _try(session, waiting, troubles), []
        patient = tries < _FEWEST_TRIES or time.monotonic() < deadline
        for request, trouble in failed:
            if patient and isinstance(trouble, ChangedError | BusyError):
                waiting.append(request)
            else:
                for part in request.parts:
                    troubles.setdefault(part.action, trouble)
        if not waiting:
            return
        _await_write(waiting[0].path)


def _await_write(path: str) -> None:
    """The longest quiet spell begins just after a write."""
    stamp, deadline = stamp_at(path), time.monotonic() + _LONGEST_PAUSE
    while stamp_at(path) == stamp and time.monotonic() < deadline:
        time.sleep(0.0005)


def conflicts(request: Rewrite) -> Failures:
    """The edits that could not be made now. Changes nothing."""
    _, outcomes = _edit(request, _read(request.path)[0])
    return _conflicts(request, outcomes)


def _try(
    session: ActiveRun, requests: list[Rewrite], troubles: Failures
) -> list[tuple[Rewrite, InspectorError]]:
    """Returns the requests that failed as a whole. Single records' conflicts go to `troubles`."""
    failed: list[tuple[Rewrite, InspectorError]] = []
    proposed: list[tuple[Rewrite, Move | None, list[EditOutcome]]] = []
    for request in requests:
        try:
            proposed.append((request, *_propose(session, request)))
        except FileNotFoundError:
            failed.append((request, ChangedError(f"Its owner has removed {request.path}.")))
        except (OSError, InspectorError) as error:
            failed.append((request, as_failure(error, request.path)))
    failures = session.make([move for _, move, _ in proposed if move])
    void = []
    for request, move, outcomes in proposed:
        if move and move.number in failures:
            failed.append((request, failures[move.number]))
            continue
        troubles.update(_conflicts(request, outcomes))
        if request.undoes:
            void += [
                (request.undoes.number, part.action)
                for part, outcome in zip(request.parts, outcomes, strict=True)
                if outcome is EditOutcome.ALREADY
            ]
    session.note_void(void)
    return failed


def _propose(session: ActiveRun, request: Rewrite) -> tuple[Move | None, list[EditOutcome]]:
    book, path, parts, undoes = request
    if session.bounds.book(path) != path:
        raise ChangedError(f"{path} has become a symbolic link.")
    content, status, ownership = _read(path)
    require_one_name(path, status)
    before, number = file_trees.fingerprint_of(content), session.next_number()
    if undoes and _can_restore_whole(session, undoes, len(parts), before):
        slot, after = session.quarantine.slot(undoes.slot), undoes.before
        outcomes = [EditOutcome.APPLIED] * len(parts)
    else:
        edited, outcomes = _edit(request, content)
        if edited == content:
            return None, outcomes
        slot, after = session.quarantine.new_slot(number, path), file_trees.fingerprint_of(edited)
        try:
            with slot.creating() as staged:
                write_all(staged, edited)
                session.syncs.add(staged)
                ownership.for_other_bytes().give_to(staged)
        except OSError:
            file_trees.remove(slot)
            raise
        session.syncs.add(slot.folder)
    applied = tuple(p for p, o in zip(parts, outcomes, strict=True) if o is EditOutcome.APPLIED)
    undone = undoes.number if undoes else None
    move = Move(number, path, slot.name, before, after, applied, stamp_of(status), undone, book)
    return move, outcomes


def _can_restore_whole(session: ActiveRun, move: Move, parts: int, now: str) -> bool:
    """Whether the old file itself can go back: nothing was written since, and no part stays."""
    return (
        now == session.journal_state.leaves[move.number]
        and now != move.before
        and parts == len(session.journal_state.in_force[move.number])
        and file_trees.fingerprint(session.quarantine.slot(move.slot)) == move.before
    )


def _read(path: str) -> tuple[bytes, os.stat_result, Ownership]:
    with pinned(path) as place, place.reading() as descriptor:
        status = os.fstat(descriptor)
        # Halfway through its owner's rewrite, a book seems to have lost records that it still has.
        _require_no_writer(path, descriptor)
        content = b"".join(chunks_of(descriptor))
        if stamp_of(os.fstat(descriptor)) != stamp_of(status):
            raise _being_written(path)
        return content, status, Ownership.of(descriptor)


def _require_no_writer(path: str, descriptor: int) -> None:
    with closing(Lease(descriptor)) as lease:
        if lease.held:
            return
    if busy := busy_books([path]):
        raise busy[path]
    if lease.refused and not is_remote(path):
        raise _being_written(path)


def _being_written(path: str) -> ChangedError:
    return ChangedError(f"Its owner was writing {path}, so it was left alone.")


def _edit(request: Rewrite, content: bytes) -> tuple[bytes, list[EditOutcome]]:
    edits = [part.edit for part in request.parts if part.edit]
    try:
        return store_class(request.book.kind).edit_text(request.book, content, edits)
    except (ValueError, LookupError, TypeError) as error:  # a saved plan may hold anything
        raise RepairError(f"The plan's records do not fit {request.path}: {error}.") from error


def _conflicts(request: Rewrite, outcomes: Sequence[EditOutcome]) -> Failures:
    since = "the repair" if request.undoes else "the plan was made"
    changed = ChangedError(f"Its owner has changed its record in {request.path} since {since}.")
    return {
        part.action: changed
        for part, outcome in zip(request.parts, outcomes, strict=True)
        if outcome is EditOutcome.CONFLICT
    }
