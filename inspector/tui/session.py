"""Holds open what one run of the console needs, and words what it prints on leaving."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from inspector.model.text import printable
from inspector.tui.jobs import Jobs
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings


class Session:
    def __init__(self, defaults: Settings) -> None:
        self.defaults = defaults
        """The options from the command line, for a store that is chosen later."""
        self.jobs = Jobs()
        self.bench: Workbench | None = None
        self.undo_commands: dict[int, str] = {}
        """The undo command of each repair that was made here and still stands, by its id."""
        self.reports: list[str] = []
        self._is_scratch = False
        self._held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self, settings: Settings) -> Workbench:
        self.bench = self._held.enter_context(Workbench(settings, reuse=True))
        return self.bench

    def open_demo(self, folder: str | None) -> Workbench:
        from inspector.workbench.demo.incident import running

        settings = self._held.enter_context(running(folder))
        self._is_scratch = folder is None
        mine = self.defaults
        return self.open(replace(settings, read_only=mine.read_only, zone=mine.zone))

    def close(self) -> None:
        self.jobs.finish()
        self._held.close()

    def farewell(self) -> list[str]:
        lines = [f"The report is in {printable(path)}" for path in self.reports]
        if not self._is_scratch:
            lines += [f"To undo repair {run}: {how}" for run, how in self.undo_commands.items()]
        return lines
