"""Edits the records of a text file, by writing a new copy and exchanging it with the old."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from inspector.model.errors import InspectorError, RepairError
from inspector.model.step import Book, EditOutcome
from inspector.model.text import printable
from inspector.repair import file_trees
from inspector.repair.errors import ChangedError, Failures, as_failure, being_written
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

_RETRY_SECONDS, _FEWEST_TRIES = 3.0, 5
_LONGEST_PAUSE = 0.05

_Outcomes = dict[Part, EditOutcome]


class BusyError(RepairError):
    """A process holds the index file open for writing."""


class Rewrite(NamedTuple):
    book: Book
    path: str
    parts: Sequence[Part]
    undoes: Move | None = None


def busy_indexes(paths: Iterable[str]) -> dict[str, RepairError]:
    """An error for each file that is open for writing: its writer would keep the old file."""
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


def rewrite(run: ActiveRun, requests: Sequence[Rewrite]) -> Failures:
    failures: Failures = {}
    while requests:  # two sets of records may lie in one file
        distinct = {request.path: request for request in requests}
        requests = [request for request in requests if distinct[request.path] is not request]
        _retry(run, list(distinct.values()), failures)
    return failures


def _retry(run: ActiveRun, waiting: list[Rewrite], failures: Failures) -> None:
    """Try until each rewrite has fitted between two of its owner's writes."""
    deadline = time.monotonic() + _RETRY_SECONDS
    for tries in count(1):
        failed, waiting = _try(run, waiting, failures), []
        may_retry = tries < _FEWEST_TRIES or time.monotonic() < deadline
        for request, failure in failed:
            if may_retry and isinstance(failure, ChangedError | BusyError):
                waiting.append(request)
            else:
                for part in request.parts:
                    failures.setdefault(part.action, failure)
        if not waiting:
            return
        _await_write(waiting[0].path)


def _await_write(path: str) -> None:
    """Wait for the owner's next write, since the longest quiet spell begins just after one."""
    stamp, deadline = stamp_at(path), time.monotonic() + _LONGEST_PAUSE
    while stamp_at(path) == stamp and time.monotonic() < deadline:
        time.sleep(0.0005)


def conflicts(request: Rewrite) -> Failures:
    """The edits that could not be made now. Changes nothing."""
    _, outcomes = _edit(request, _read(request.path)[0])
    return _conflicts(request, outcomes)


def _try(
    run: ActiveRun, requests: list[Rewrite], failures: Failures
) -> list[tuple[Rewrite, InspectorError]]:
    """Return the requests that failed as a whole. Conflicts of single records go to `failures`."""
    failed: list[tuple[Rewrite, InspectorError]] = []
    proposed: list[tuple[Rewrite, Move | None, _Outcomes]] = []
    for request in requests:
        try:
            proposed.append((request, *_propose(run, request)))
        except FileNotFoundError:
            failed.append((request, ChangedError(f"Its owner has removed {request.path}.")))
        except (OSError, InspectorError) as error:
            failed.append((request, as_failure(error, request.path)))
    unmade = run.make([move for _, move, _ in proposed if move])
    void = []
    for request, move, outcomes in proposed:
        if move and move in unmade:
            failed.append((request, unmade[move]))
            continue
        failures.update(_conflicts(request, outcomes))
        if request.undoes:
            already = (part for part in outcomes if outcomes[part] is EditOutcome.ALREADY)
            void += [(request.undoes.number, part.action) for part in already]
    run.note_void(void)
    return failed


def _propose(run: ActiveRun, request: Rewrite) -> tuple[Move | None, _Outcomes]:
    book, path, parts, undoes = request
    if run.bounds.book(path) != path:
        raise ChangedError(f"{path} has become a symbolic link.")
    content, status, ownership = _read(path)
    require_one_name(path, status)
    before, number = file_trees.fingerprint_of(content), next(run.numbers)
    if undoes and _can_restore_whole(run, undoes, len(parts), before):
        slot, after = run.quarantine.slot(undoes.slot), undoes.before
        outcomes = dict.fromkeys(parts, EditOutcome.APPLIED)
    else:
        edited, outcomes = _edit(request, content)
        if edited == content:
            return None, outcomes
        slot, after = run.quarantine.new_slot(number, path), file_trees.fingerprint_of(edited)
        try:
            with slot.creating() as staged:
                write_all(staged, edited)
                run.syncs.add(staged)
                ownership.for_other_bytes().give_to(staged)
        except OSError:
            file_trees.remove(slot)
            raise
        run.syncs.add(slot.folder)
    applied = tuple(part for part in parts if outcomes[part] is EditOutcome.APPLIED)
    undone = undoes.number if undoes else None
    move = Move(number, path, slot.name, before, after, applied, stamp_of(status), undone, book)
    return move, outcomes


def _can_restore_whole(run: ActiveRun, move: Move, parts: int, now: str) -> bool:
    """Whether the old file itself can go back: nothing was written since, and no part stays."""
    return (
        now == run.journal_state.rewritten[move.number]
        and now != move.before
        and parts == len(run.journal_state.in_force[move.number])
        and file_trees.fingerprint(run.quarantine.slot(move.slot)) == move.before
    )


def _read(path: str) -> tuple[bytes, os.stat_result, Ownership]:
    with pinned(path) as place, place.reading() as descriptor:
        status = os.fstat(descriptor)
        # Halfway through its owner's rewrite, an index seems to lack records that it still has.
        lease = Lease(descriptor)
        lease.close()
        if not lease.granted and (busy := busy_indexes([path])):
            raise busy[path]
        if lease.refused and not is_remote(path):
            raise being_written(path)
        content = b"".join(chunks_of(descriptor))
        if stamp_of(os.fstat(descriptor)) != stamp_of(status):
            raise being_written(path)
        return content, status, Ownership.of(descriptor)


def _edit(request: Rewrite, content: bytes) -> tuple[bytes, _Outcomes]:
    edits = [part.edit for part in request.parts if part.edit]
    try:
        edited, outcomes = store_class(request.book.kind).edit_text(request.book, content, edits)
    except (ValueError, LookupError, TypeError) as error:  # a saved plan may hold anything
        raise RepairError(f"The plan's records do not fit {request.path}: {error}.") from error
    return edited, dict(zip(request.parts, outcomes, strict=True))


def _conflicts(request: Rewrite, outcomes: _Outcomes) -> Failures:
    since = "the repair" if request.undoes else "the plan was made"
    changed = ChangedError(f"Its owner has changed its record in {request.path} since {since}.")
    return {part.action: changed for part in outcomes if outcomes[part] is EditOutcome.CONFLICT}
