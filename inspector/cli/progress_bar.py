"""One line of progress on a terminal's stderr, and nothing anywhere else."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from typing import Self

from inspector.model.text import byte_size, printable
from inspector.triage.progress import Progress

_WIDTH = 20
_FIRST_AFTER, _EVERY = 0.2, 0.1


class ProgressBar:
    def __init__(self) -> None:
        self.wanted = sys.stderr.isatty()
        self._next, self._shown = time.monotonic() + _FIRST_AFTER, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._write("")

    def show_check(self, progress: Progress) -> None:
        if not self._due():
            return
        left = progress.seconds_left
        text = f"{progress.done:,} of {progress.total:,}  {byte_size(progress.rate)}/s"
        self._show(progress.fraction, text + (f"  {_duration(left)} left" if left else ""))

    def show(self, fraction: float, text: str) -> None:
        if self._due():
            self._show(fraction, text)

    def _due(self) -> bool:
        return self.wanted and time.monotonic() >= self._next

    def _show(self, fraction: float, text: str) -> None:
        filled = int(min(fraction, 1) * _WIDTH)
        self._write(f"[{'#' * filled}{'.' * (_WIDTH - filled)}] {fraction:4.0%}  {printable(text)}")
        self._next, self._shown = time.monotonic() + _EVERY, True

    def _write(self, line: str) -> None:
        with suppress(OSError):  # the terminal may have closed
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            sys.stderr.write(f"\r{line[: columns - 1]}\x1b[K")
            sys.stderr.flush()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
