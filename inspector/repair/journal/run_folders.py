"""Locates each run's journal and plan in a store's state folder."""

from __future__ import annotations

import os
from contextlib import suppress

from inspector.model.errors import StoredDataError


def run_folder(state: str, run_id: int) -> str:
    return os.path.join(state, "runs", str(run_id))


def journal_path(state: str, run_id: int) -> str:
    return os.path.join(run_folder(state, run_id), "journal.jsonl")


def plan_path(state: str, run_id: int) -> str:
    return os.path.join(run_folder(state, run_id), "plan.json")


def purge_mark(state: str, run_id: int) -> str:
    """This file exists from before a purge deletes anything until it has deleted everything."""
    return os.path.join(run_folder(state, run_id), "purging")


def run_ids(state: str) -> list[int]:
    """The runs, oldest first. A run exists from the moment that its journal does."""
    try:
        names = os.listdir(os.path.join(state, "runs"))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoredDataError(
            f"Cannot read the repair history in {state}: {error.strerror}.",
            hint="Run as the user who made it.",
        ) from None
    numbers = sorted(int(name) for name in names if name.isascii() and name.isdigit())
    return [number for number in numbers if os.path.lexists(journal_path(state, number))]


def clear_false_start(state: str, run_id: int) -> None:
    """Remove the half-written files of a repair that was killed before it had a journal."""
    folder = run_folder(state, run_id)
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(".new"):
                os.unlink(os.path.join(folder, name))


def next_run_id(state: str) -> int:
    return max(run_ids(state), default=0) + 1
