"""Makes a plan's actions, a chunk at a time: download first, then commit in rounds.

A round makes the next step of every action in the chunk, so that each action keeps its order
while all share their syncs and index rewrites.
"""

from __future__ import annotations

import os
import time
from collections import defaultdict, deque
from contextlib import closing
from dataclasses import dataclass, field

from inspector.model.errors import InspectorError
from inspector.model.plan import Action, Plan
from inspector.model.run import Outcome, Run, RunState
from inspector.model.step import (
    SQLITE,
    Book,
    Edit,
    OwnerLock,
    PutBlob,
    PutFile,
    QuarantineFile,
    Step,
)
from inspector.repair import file_trees
from inspector.repair.errors import ChangedError, Failures, as_failure, sentence
from inspector.repair.execute import edit_sqlite, edit_text, file_steps, rollback
from inspector.repair.execute.active_run import ActiveRun
from inspector.repair.execute.downloads import Download, Downloader, StoppedError
from inspector.repair.execute.owner_changes import Guards
from inspector.repair.journal.lines import Move, Part, Shared
from inspector.repair.locking import MOST_LOCKS, OwnerLocks
from inspector.repair.target import Fetch

CHUNK_ACTIONS = 5_000
CHUNK_SECONDS = 30.0
CHUNK_BLOB_BYTES = 64 << 20
"""The owner of a database waits while our transaction writes."""


@dataclass
class _Job:
    number: int
    action: Action
    at: int
    """The next step to make."""
    downloads: dict[int, Download] = field(default_factory=dict)

    @property
    def step(self) -> Step:
        return self.action.steps[self.at]


def go_forward(session: ActiveRun, plan: Plan, fetch: Fetch) -> Run:
    """Make every action that is still pending, from the step at which it stands."""
    return _Forward(session, plan, fetch).run()


class _Forward:
    def __init__(self, session: ActiveRun, plan: Plan, fetch: Fetch) -> None:
        self._session, self._total = session, len(plan.actions)
        self._downloader, self._guards = Downloader(session, fetch), Guards(session.journal_state)
        begun = session.journal_state.steps_in_force()
        jobs = (
            _Job(number, action, max(begun.get(number, ()), default=-1) + 1)
            for number, action in enumerate(plan.actions)
            if session.journal_state.outcome(number) is Outcome.PENDING
        )
        self._waiting = deque(sorted(jobs, key=lambda job: not job.at))  # half-made ones first
        self._troubles: Failures = {}
        self._stopped = False

    def run(self) -> Run:
        while self._waiting and not self._stopped:
            self._troubles = {}
            self._commit(self._stage_chunk())
        if halfway := [job.number for job in self._waiting if job.at]:
            with closing(OwnerLocks(self._session.bounds)) as locks:
                subjects = self._session.journal_state.subjects
                free = [number for number in halfway if not locks.take(subjects[number].locks)]
                rollback.reverse(self._session, free)
        return self._session.end(RunState.STOPPED if self._waiting else RunState.FINISHED)

    def _stage_chunk(self) -> list[_Job]:
        chunk: list[_Job] = []
        locks: set[OwnerLock] = set()
        blob_bytes, deadline = 0, time.monotonic() + CHUNK_SECONDS
        while self._waiting:
            job = self._waiting[0]
            try:
                if self._session.should_stop():
                    raise StoppedError
                done = self._total - len(self._waiting)
                self._session.observer.started(job.action.key, done, self._total)
                self._stage(job)
            except StoppedError:
                self._stopped = True
                break
            except (OSError, InspectorError) as error:
                self._troubles[job.number] = as_failure(error, job.action.key)
                for download in job.downloads.values():
                    if not download.borrowed:
                        file_trees.remove(download.spot)
            chunk.append(self._waiting.popleft())
            locks.update(job.action.locks)
            blob_bytes += sum(s.size for s in job.action.steps if isinstance(s, PutBlob))
            if (
                len(chunk) >= CHUNK_ACTIONS
                or len(locks) >= MOST_LOCKS
                or blob_bytes >= CHUNK_BLOB_BYTES
                or time.monotonic() >= deadline
            ):
                break
        return chunk

    def _stage(self, job: _Job) -> None:
        for at, step in enumerate(job.action.steps):
            if at >= job.at and isinstance(step, PutFile | PutBlob):
                self._guards.require(job.action.guards)
                job.downloads[at] = self._downloader.get(f"{job.number}-{at}", step)

    def _commit(self, chunk: list[_Job]) -> None:
        session, troubles = self._session, self._troubles
        with closing(OwnerLocks(session.bounds)) as locks:
            unlocked = {}
            for job in chunk:
                if refusal := locks.take(job.action.locks):
                    unlocked[job.number] = troubles[job.number] = refusal
            for job in self._going(chunk):
                try:
                    self._guards.require(job.action.guards)
                except ChangedError as error:
                    troubles[job.number] = error
            while jobs := self._going(chunk):
                self._round(jobs, locks)
            stuck = rollback.reverse(session, troubles.keys() - unlocked.keys()) if troubles else {}
        stuck |= {j.number: unlocked[j.number] for j in chunk if j.at and j.number in unlocked}
        session.decide([self._outcome(job.number, stuck) for job in chunk])
        for job in chunk:
            for download in job.downloads.values():
                file_trees.remove(download.spot)

    def _going(self, chunk: list[_Job]) -> list[_Job]:
        return [j for j in chunk if j.number not in self._troubles and j.at < len(j.action.steps)]

    def _outcome(self, number: int, stuck: Failures) -> tuple[int, Outcome, str]:
        trouble = self._troubles.get(number)
        if trouble is None:
            return number, Outcome.DONE, ""
        if number in stuck:
            rest = f"Its earlier steps stay made until an undo. {sentence(stuck[number])}"
            return number, Outcome.FAILED, f"{sentence(trouble)} {rest}"
        outcome = Outcome.SKIPPED if isinstance(trouble, ChangedError) else Outcome.FAILED
        return number, outcome, sentence(trouble)

    def _round(self, jobs: list[_Job], locks: OwnerLocks) -> None:
        session = self._session
        files: list[tuple[_Job, str]] = []
        books: dict[Book, list[_Job]] = defaultdict(list)
        for job in jobs:
            step = job.step
            if not isinstance(step, QuarantineFile | PutFile):
                books[step.book].append(job)
                continue
            try:
                files.append((job, session.bounds.path_of(step)))
            except InspectorError as error:
                self._troubles[job.number] = error
        self._move_files(files, locks)
        self._edit_books(books)

    def _edit_books(self, books: dict[Book, list[_Job]]) -> None:
        session, rewrites = self._session, []
        for book, jobs in books.items():
            try:
                path = session.bounds.book(os.path.realpath(book.path))
            except InspectorError as error:
                self._troubles |= {job.number: error for job in jobs}
                continue
            parts, rows = [], []
            for job in jobs:
                step = job.step
                assert not isinstance(step, QuarantineFile | PutFile)
                if book.format == SQLITE or isinstance(step, PutBlob):
                    part = Part(job.number, job.at)
                    rows.append(edit_sqlite.RowStep(part, step, job.downloads.get(job.at)))
                else:
                    parts.append(Part(job.number, job.at, Edit.of(step)))
                job.at += 1
            if rows:
                self._troubles |= edit_sqlite.apply(session, path, book.layout, rows)
            if parts:
                rewrites.append(edit_text.Rewrite(book, path, parts))
        self._troubles |= edit_text.rewrite(session, rewrites)

    def _move_files(self, files: list[tuple[_Job, str]], locks: OwnerLocks) -> None:
        session = self._session
        puts = [(real, Part(j.number, j.at)) for j, real in files if isinstance(j.step, PutFile)]
        self._troubles |= file_steps.make_parents(session, puts, kept=False)
        batch: list[Move] = []
        shared: list[tuple[int, Part]] = []
        claims = _Claims()
        for job, real in files:
            if job.number in self._troubles or claims.overlaps(real):
                continue  # it waits for the next round
            try:
                move = self._propose(job, real, locks)
            except (OSError, InspectorError) as error:
                self._troubles[job.number] = as_failure(error, real)
                continue
            if move:
                batch.append(move)
                claims.add(real)
            elif earlier := self._move_relied_on(job, real):
                shared.append((earlier.number, Part(job.number, job.at)))
            job.at += 1
        if shared:
            session.journal.append(Shared(tuple(shared)))
        failures = session.make(batch)
        self._troubles |= {
            m.parts[0].action: failures[m.number] for m in batch if m.number in failures
        }

    def _move_relied_on(self, job: _Job, real: str) -> Move | None:
        """Another action's move that left this step nothing to do."""
        journal_state, download = self._session.journal_state, job.downloads.get(job.at)
        move = journal_state.last_move.get(real)
        if move and move.after == (download.fingerprint if download else None):
            holders = journal_state.in_force[move.number]
            return move if holders and job.number not in holders else None
        return None

    def _propose(self, job: _Job, real: str, locks: OwnerLocks) -> Move | None:
        step, part = job.step, Part(job.number, job.at)
        assert isinstance(step, QuarantineFile | PutFile)
        if isinstance(step, PutFile):
            move = file_steps.put(self._session, real, part, job.downloads[job.at])
        else:
            move = file_steps.take(self._session, real, part, locks.inside(real))
        # Asked again after the hashing, so that the fingerprint is of the file that was judged.
        self._guards.require(guard for guard in job.action.guards if guard.path == step.path)
        return move


class _Claims:
    """Paths that one batch moves. No two of them may be the same, or one inside the other."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        self._above: set[str] = set()

    def add(self, path: str) -> None:
        self._paths.add(path)
        while (path := path.rpartition(os.sep)[0]) and path not in self._above:
            self._above.add(path)

    def overlaps(self, path: str) -> bool:
        if path in self._above:
            return True
        while path and path not in self._paths:
            path = path.rpartition(os.sep)[0]
        return bool(path)
