"""Runs the console, and leaves everything in order however it ends."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from inspector.system.memory import keep_pauses_short, return_freed_memory
from inspector.system.streams import forgiving
from inspector.tui.app import Console
from inspector.tui.session import Session
from inspector.workbench.settings import Settings

_SWITCH_INTERVAL = 0.0005


def open_console(settings: Settings) -> int:
    """With an empty path it opens on the start screen. Raises `InspectorError` before drawing."""
    with Session(settings) as session:
        if settings.path:
            session.open(settings)
        return _run(session)


def open_demo(folder: str | None) -> int:
    with Session(Settings("")) as session:
        session.open_demo(folder)
        return _run(session)


def _run(session: Session) -> int:
    # The checker's thread would otherwise hold every key back by 5 ms at each turn.
    sys.setswitchinterval(_SWITCH_INTERVAL)
    keep_pauses_short()
    return_freed_memory()
    app = Console(session)
    with _leaving_on_signals(app):
        try:
            with _forgiving_terminal():
                app.run()
        finally:
            if session.jobs.is_writing:
                _tell("Stopping the repair at its next safe point.")
            session.close()
            for line in session.farewell():
                _tell(line)
    return app.return_code or 0


def _tell(line: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(line, flush=True)


@contextmanager
def _forgiving_terminal() -> Iterator[None]:
    """If drawing on a closed terminal failed, Textual would wait for it for ever."""
    real = sys.__stderr__
    stream = forgiving(2, real.encoding if real else None)
    sys.__stderr__ = stream  # type: ignore[misc]
    try:
        yield
    finally:
        stream.flush()
        sys.__stderr__ = real  # type: ignore[misc]


@contextmanager
def _leaving_on_signals(app: Console) -> Iterator[None]:
    def leave(number: int, _: object) -> None:
        app.session.jobs.stopping.set()
        app.leave_with = 128 + number

    numbers = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
    before = {number: signal.signal(number, leave) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
