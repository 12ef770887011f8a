"""`console` and `demo` open the console. Textual is imported only when they do."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from inspector.cli import options as shared
from inspector.cli.output import say
from inspector.model.errors import UsageError


@click.command(cls=shared.Command)
@click.argument("path", type=click.Path(readable=False), required=False)
@shared.store_options
def console(path: str | None, **options: Any) -> int:
    """Open the console on the cache at PATH; with no PATH, choose one or try the demo."""
    if path is None and options["save_profile"]:
        raise UsageError("--save-profile needs a PATH.", hint="Give the path of the cache.")
    settings = shared.settings_of(path or "", options)
    command = settings.command("check") if path else "cache-inspector check PATH"
    _require_terminal(f"run: {command}")
    from inspector import tui

    return tui.open_console(settings)


@click.command(cls=shared.Command)
@click.option("--dir", "folder", metavar="DIR", help="Stage it in this new folder, and keep it.")
@click.option("--no-open", is_flag=True, help="Only stage it, and print how to look at it.")
def demo(folder: str | None, no_open: bool) -> int:
    """Stage a real incident in a scratch folder, and open it."""
    if no_open:
        _stage(folder)
        return 0
    _require_terminal("run cache-inspector demo --no-open, then the check that it prints.")
    from inspector import tui

    return tui.open_demo(folder)


def _stage(folder: str | None) -> None:
    import tempfile

    from inspector.workbench.demo.incident import stage

    folder = folder or tempfile.mkdtemp(prefix="cache-demo-")
    settings = stage(folder)
    say(
        f"Staged in {folder}: a night of backups, and the cache of the agent that verified them.",
        "Some of its downloads were cut off, and one backup has really rotted.",
    )
    print(f"\nTo check it:  {settings.command('check')}\nTo open it:   {settings.command('')}")


def _require_terminal(instead: str) -> None:
    # Textual reads standard input and draws on standard error; a pipe means a program is asking.
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if not all(stream and stream.isatty() for stream in streams) or os.getenv("TERM") == "dumb":
        raise UsageError("The console needs a terminal.", hint=f"Without one, {instead}")
