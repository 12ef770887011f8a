"""Hands entries out to workers, and takes back only results that still count."""

from __future__ import annotations

import time
from array import array
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass

from inspector.triage.catalog.columns import Result
from inspector.triage.job import Job
from inspector.triage.workers.batch import Done, Item
from inspector.triage.workers.pools import Workers, threads

_SILENCE = 2.0


@dataclass
class _Handed:
    numbers: list[int]
    workers: Workers
    withdrawn: set[int]


class WorkQueue:
    def __init__(
        self,
        hire: Callable[[int], Workers],
        items: Callable[[Iterable[int]], list[Item]],
        wake: Callable[[], None],
    ) -> None:
        """`hire` is told how many entries wait. `wake` is called when a batch is ready."""
        self.bytes, self._heard = 0, 0.0
        self._hire, self._items, self._wake = hire, items, wake
        self._workers: Workers | None = None
        self._waiting: deque[array[int]] = deque()
        self._handed: dict[Future[Done], _Handed] = {}

    def __len__(self) -> int:
        handed = sum(len(batch.numbers) for batch in list(self._handed.values()))
        return sum(map(len, list(self._waiting))) + handed

    @property
    def bytes_read(self) -> int:
        workers = self._workers
        return self.bytes + (workers.bytes_under_way if workers else 0)

    def add(self, numbers: Iterable[int], *, first: bool = False) -> None:
        # Reversed, so that taking from the end costs nothing.
        if run := array("q", numbers)[::-1]:
            (self._waiting.appendleft if first else self._waiting.append)(run)

    def withdraw(self, numbers: set[int]) -> None:
        """What is being read of these entries is out of date."""
        for batch in self._handed.values():
            batch.withdrawn |= numbers.intersection(batch.numbers)

    def hand_out(self, job: Job) -> None:
        if self._waiting and self._workers is None:
            self._workers = self._hire(len(self))
        while self._waiting and self._workers and len(self._handed) < self._workers.depth:
            run, workers = self._waiting[0], self._workers
            size = workers.batch_size
            items = self._items(run[: -size - 1 : -1])
            del run[-size:]
            if not run:
                self._waiting.popleft()
            if items:
                self._submit(items, job, workers)

    def collect(self) -> list[Result]:
        results: list[Result] = []
        ready = [future for future in self._handed if future.done()]
        if ready or not self._handed:
            self._heard = time.monotonic()
        elif self._workers and time.monotonic() - self._heard > _SILENCE:
            self._workers.require_alive()
            self._heard = time.monotonic()
        for future in ready:
            batch = self._handed.pop(future)
            try:
                done = batch.workers.collect(future)
            except BrokenExecutor:
                self._replace(batch.workers)
                done = Done([], 0, 0)
            self.bytes += done.bytes
            self.add(batch.numbers[len(done.results) :], first=True)
            stale = batch.withdrawn
            results += [r for r in done.results if r[0] not in stale] if stale else done.results
        return results

    def dismiss(self) -> None:
        """Drop all work, and let the workers go."""
        self._waiting.clear()
        self._handed.clear()
        workers, self._workers = self._workers, None
        if workers:
            workers.close()

    def _submit(self, items: list[Item], job: Job, workers: Workers) -> None:
        numbers = [number for number, _ in items]
        try:
            future = workers.submit(items, job)
        except BrokenExecutor:
            self._replace(workers)
            self.add(numbers, first=True)
            return
        self._handed[future] = _Handed(numbers, workers, set())
        future.add_done_callback(lambda _: self._wake())

    def _replace(self, broken: Workers) -> None:
        """A killed worker process loses nothing: a thread takes over."""
        if broken is self._workers:
            broken.close()
            self._workers = threads(1)
