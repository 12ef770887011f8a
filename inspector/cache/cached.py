"""Hands a cached object to the caller, and checks its bytes once more as they are read."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspector.cache.errors import MismatchError, writing_to
from inspector.cache.files import blake3_of
from inspector.cache.records import Record
from inspector.model.errors import UsageError
from inspector.system.durable import sync, sync_folder


@dataclass(frozen=True)
class Cached:
    record: Record
    path: Path | None
    """The read-only file, whose hash was just checked. It is None if only checksums are kept."""
    hit: bool

    @property
    def size(self) -> int:
        return self.record.size

    @property
    def digest(self) -> str:
        return f"blake3:{self.record.blake3}"

    def read_bytes(self) -> bytes:
        """The bytes, checked once more as they are read."""
        chunks: list[bytes] = []
        self._read(chunks.append)
        return b"".join(chunks)

    def copy_to(self, target: str | os.PathLike[str]) -> None:
        """Replace the file `target` in one step by a checked copy, or leave it as it was."""
        real = os.path.realpath(target)
        require_replaceable(real)
        staged = os.path.join(os.path.dirname(real), f".{os.urandom(8).hex()}.part")
        try:
            with writing_to(os.fspath(target)), open(staged, "xb") as file:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), os.stat(real).st_mode & 0o777)
                self._read(file.write)
                file.flush()
                sync(file.fileno())
                os.replace(staged, real)
                with suppress(PermissionError):  # A folder may be writable and not readable.
                    sync_folder(os.path.dirname(real))
        finally:
            with suppress(OSError):
                os.unlink(staged)

    def _read(self, sink: Callable[[bytes], object]) -> None:
        if self.path is None:
            raise UsageError("This cache holds only checksums.", hint="Use one that holds bytes.")
        if (found := f"blake3:{blake3_of(str(self.path), sink)}") != self.digest:
            raise MismatchError(self.record.object_id, "read-back", self.digest, found)


def require_replaceable(target: str) -> None:
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"{target} is a folder, pipe or device.", hint="Name a file.")
    if not os.path.isdir(folder := os.path.dirname(os.path.realpath(target))):
        raise UsageError(f"The folder {folder} does not exist.", hint="Make it first.")
