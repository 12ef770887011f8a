"""Runs the drill's five trials against an agent."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count

from inspector.model.errors import UsageError
from inspector.model.proof import sentence
from inspector.model.text import part_of
from inspector.probes.drill.agent import URL, AgentRun
from inspector.probes.drill.inspection import Cache
from inspector.probes.drill.server import Served, Server

_MOST_CUTS = 5
_SECONDS_TO_WRITE = 0.4
"""The agent gets this long to write the half that it was sent, before it is killed."""
_SECONDS_TO_MEET = 3.0


@dataclass(frozen=True)
class Outcome:
    trial: str
    title: str
    passed: bool | None
    """This is None if the trial was not run."""
    proof: str


class _FailedError(Exception):
    """A trial failed. The message is the proof, as a clause."""


def run_drill(cache: Cache, command: Sequence[str], timeout: float) -> Iterator[Outcome]:
    """Yield each trial's outcome. One run of the agent may take `timeout` seconds."""
    if not any(URL in word for word in command):
        raise UsageError(
            f"The command holds no {URL}.", hint=f"For example: drill CACHE -- ./agent {URL}"
        )
    cache.require_empty()
    with Server() as server:
        drill = _Drill(server, cache, command, timeout)
        trials = {
            "clean": ("a clean download", drill.clean),
            "cut": ("the connection cut midway", drill.cut),
            "killed": ("the agent killed midway", drill.killed),
            "changed": ("the object changed under the same name", drill.changed),
            "concurrent": ("two copies at once", drill.concurrent),
        }
        works = True
        for name, (title, trial) in trials.items():
            if not works:
                yield Outcome(name, title, None, "Not run: even a clean download fails.")
                continue
            try:
                cache.begin_trial()
                yield Outcome(name, title, True, sentence(trial()))
            except _FailedError as failure:
                works = name != "clean"
                yield Outcome(name, title, False, sentence(str(failure)))


class _Drill:
    """Each trial returns the proof that it passed, and has objects of its own."""

    def __init__(self, server: Server, cache: Cache, command: Sequence[str], timeout: float):
        self._server, self._cache, self._command, self._timeout = server, cache, command, timeout

    def clean(self) -> str:
        served = self._server.new_object("clean")
        whole = self._fetch(served, "")
        contents = self._cache.look_for(served)
        if (partial := contents.partial_files(served)) and partial == contents.files:
            name, size = partial.popitem()
            raise _FailedError(f"the file {name} holds only {part_of(size, len(served.data))}")
        return whole

    def cut(self) -> str:
        served, cuts = self._server.new_object("cut"), count()
        served.midway = lambda: next(cuts) >= _MOST_CUTS
        with AgentRun(self._command, served.url) as run:
            failure = run.failure(self._timeout)
        told = "" if failure else ", and the agent exited 0"
        self._require_no_fault(served, "after the cut, ", told)
        if not failure and not self._cache.look_for(served).whole:
            raise _FailedError("the download was cut off, and the agent exited 0 all the same")
        return self._recover(served, "the cut")

    def killed(self) -> str:
        served = self._server.new_object("killed")
        reached, dead = threading.Event(), threading.Event()

        def stall() -> bool:
            reached.set()
            dead.wait(self._timeout)
            return False

        served.midway, deadline = stall, time.monotonic() + self._timeout
        with ExitStack() as stack:
            stack.callback(dead.set)
            run = stack.enter_context(AgentRun(self._command, served.url))
            while not reached.wait(0.02):
                if run.poll() is not None or time.monotonic() > deadline:
                    why = run.failure(0) or "it exited 0"
                    raise _FailedError(f"the agent never began the download: {why}")
            time.sleep(_SECONDS_TO_WRITE)
        self._require_no_fault(served, "after the kill, ")
        return self._recover(served, "the kill")

    def changed(self) -> str:
        served = self._server.new_object("changed")
        self._fetch(served, "before the change, ")
        earlier, asked = served.data, served.requests
        served.replace()
        self._run(served, "after the change, ")
        contents = self._cache.look_for(served, earlier)
        if contents.outdated and not contents.whole and not contents.faults:
            how = "never asked the origin" if served.requests == asked else "kept it all the same"
            raise _FailedError(f"the cache still answers with the old version: the agent {how}")
        whole = self._require_whole(served, "after the change, ", earlier)
        return f"the new version was fetched: {whole}"

    def concurrent(self) -> str:
        same = self._server.new_object("same")
        self._together([same, same], "with both after one object, ")
        pair = [self._server.new_object(label) for label in ("one", "other")]
        self._together(pair, "with each after an object of its own, ")
        return "one object fetched twice at once is whole, and of two at once neither was lost"

    def _together(self, objects: Sequence[Served], when: str) -> None:
        both_midway = threading.Barrier(len(objects))

        def meet() -> bool:
            # An agent that takes a lock never lets the other get this far.
            with suppress(threading.BrokenBarrierError):
                both_midway.wait(_SECONDS_TO_MEET)
            both_midway.abort()
            return True

        for served in objects:
            served.midway = meet
        with ExitStack() as stack:
            runs = [stack.enter_context(AgentRun(self._command, one.url)) for one in objects]
            failures = [run.failure(self._timeout) for run in runs]
        for served in objects:
            self._require_no_fault(served, when)
        if failure := next(filter(None, failures), ""):
            raise _FailedError(f"{when}one copy failed: {failure}")
        for served in objects:
            self._require_whole(served, when)

    def _recover(self, served: Served, event: str) -> str:
        served.midway = lambda: True
        left = self._cache.look_for(served).partial_files(served)
        self._fetch(served, f"on the run after {event}, ")
        # A name that now holds the whole object was no temporary name.
        contents = self._cache.look_for(served)
        for name in left.keys() & contents.files.keys() - contents.partial_files(served).keys():
            part = part_of(left[name], len(served.data))
            raise _FailedError(f"after {event}, under its final name, {name} held only {part}")
        return f"{event} left no partial entry, and the next run cached the whole object"

    def _fetch(self, served: Served, when: str) -> str:
        self._run(served, when)
        return self._require_whole(served, when)

    def _run(self, served: Served, when: str) -> None:
        with AgentRun(self._command, served.url) as run:
            if failure := run.failure(self._timeout):
                raise _FailedError(f"{when}the agent failed: {failure}")

    def _require_no_fault(self, served: Served, when: str, more: str = "") -> None:
        if faults := self._cache.look_for(served).faults:
            raise _FailedError(f"{when}{faults[0]}{more}")

    def _require_whole(self, served: Served, when: str, earlier: bytes | None = None) -> str:
        contents = self._cache.look_for(served, earlier)
        if contents.faults:
            raise _FailedError(f"{when}{contents.faults[0]}")
        if not contents.whole:
            why = f": {contents.unreadable.rstrip('.')}" if contents.unreadable else ""
            lost = f"the agent exited 0, but the cache holds no whole {served.name}"
            raise _FailedError(f"{when}{lost}{why}")
        return contents.whole
