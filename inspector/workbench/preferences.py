"""Stores the console's settings in the user's configuration folder."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from inspector.model.errors import StoredDataError
from inspector.system.state import read_document, write_document

_FILE, _FORMAT = "console.json", 1


def config_folder() -> Path:
    return user_config_path("cache-inspector")


def remembered_theme() -> str | None:
    with suppress(StoredDataError):  # A damaged preference should not keep the console shut.
        saved = read_document(str(config_folder() / _FILE), _FORMAT) or {}
        return str(saved.get("theme", "")) or None
    return None


def remember_theme(name: str) -> None:
    """Raises `OSError`, or `StoredDataError` rather than overwrite a newer version's file."""
    path = str(config_folder() / _FILE)
    write_document(path, _FORMAT, (read_document(path, _FORMAT) or {}) | {"theme": name})
