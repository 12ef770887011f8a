"""Identifies an engine by the hash of its binary, since it has no version command."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import time
from dataclasses import asdict, dataclass

import msgspec

from inspector.model.errors import StoredDataError, UsageError
from inspector.system.state import read_document, write_document

_FILE, _VERSION = "engine.json", 1


@dataclass(frozen=True)
class Identity:
    path: str
    size: int
    mtime: float
    sha256: str
    seen_at: float


@dataclass(frozen=True)
class EngineFacts:
    program: str
    """This is the path that is run. A link is not resolved, since its name may matter."""
    identity: Identity
    expected: str | None
    last_seen: Identity | None
    unsaved: str = ""

    @property
    def unexpected(self) -> bool:
        return self.expected not in (None, self.identity.sha256)

    @property
    def changed(self) -> bool:
        return self.last_seen is not None and self.last_seen.sha256 != self.identity.sha256


def identify(name: str, expected: str | None, state: str) -> EngineFacts:
    """Compare the engine with the one last seen for this store, and remember it in its place."""
    wanted = None if expected is None else _parse_hash(expected)
    program = _find(name)
    with open(program, "rb") as file:
        status, digest = os.fstat(file.fileno()), hashlib.file_digest(file, "sha256").hexdigest()
    real = os.path.realpath(program)
    identity = Identity(real, status.st_size, status.st_mtime, digest, time.time())
    path = os.path.join(state, _FILE)
    last_seen, unsaved = _read(path), ""
    try:
        write_document(path, _VERSION, {"engine": asdict(identity)})
    except OSError as error:
        unsaved = f"The engine's identity could not be saved in {path}: {error.strerror}."
    return EngineFacts(program, identity, wanted, last_seen, unsaved)


def _find(name: str) -> str:
    name = os.path.expanduser(name)
    if found := shutil.which(name) or shutil.which(os.path.abspath(name)):
        return os.path.abspath(found)
    if os.path.isfile(name):
        raise UsageError(f"The engine {name} is not executable.", hint="Allow it with chmod +x.")
    raise UsageError(
        f"There is no program {name}.", hint="Give the path of the engine that the agent runs."
    )


def _parse_hash(text: str) -> str:
    if found := re.fullmatch(r"(?i)\s*(?:sha-?256[:=])?([0-9a-f]{64})(?:\s.*)?", text, re.DOTALL):
        return found[1].lower()
    raise UsageError(
        f"--engine-hash {text} is not a SHA-256.",
        hint="Give the 64 hex digits that sha256sum prints for the right binary.",
    )


def _read(path: str) -> Identity | None:
    if (document := read_document(path, _VERSION)) is None:
        return None
    try:
        return msgspec.convert(document.get("engine"), Identity)
    except msgspec.ValidationError:
        raise StoredDataError(
            f"{path} is damaged.", hint="Move it away, then run the command again."
        ) from None
