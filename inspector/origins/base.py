"""What every origin promises."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import ClassVar

from inspector.model.digest import Digest
from inspector.model.errors import InspectorError


class OriginError(InspectorError):
    """The object could not be read whole. The message is one sentence, and holds no secret."""

    def __init__(
        self,
        message: str,
        *,
        hint: str = "",
        retryable: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message, hint=hint)
        self.retryable = retryable
        self.retry_after = retry_after
        """The seconds that the origin asked us to wait."""


class ObjectAbsentError(OriginError):
    """The origin answered, and has no such object."""


class ObjectChangingError(OriginError):
    """The object changed while it was being read."""


class OriginUnreachableError(OriginError):
    """The origin as a whole does not answer."""


@dataclass(frozen=True)
class Claim:
    """A value that is probably a hash of the object. It can confirm bytes, never accuse them."""

    digest: Digest
    parts: int = 0
    """If not 0, it is the hash of the joined digests of this many parts."""


@dataclass(frozen=True)
class ObjectInfo:
    size: int | None = None
    mtime: float | None = None
    etag: str | None = None
    version: str | None = None
    checksum: Digest | None = None
    """A hash of the whole object that the origin itself states."""
    inode: tuple[int, int] | None = None
    """Device and inode, where the object is a local file."""
    claims: tuple[Claim, ...] = ()
    answered_at: float | None = field(default=None, compare=False)
    """The origin's own clock when it answered."""


@dataclass
class Transfer:
    info: ObjectInfo
    chunks: Iterator[bytes]
    """Raises `OriginError` rather than end early, wherever an early end can be seen."""
    framed: bool = True
    """Whether an early end could be seen. If not, only a hash can show the body to be whole."""


class Origin(ABC):
    """Safe to use from several threads."""

    remote: ClassVar[bool] = True
    """Whether reads wait on a network, and so should overlap."""

    states_hashes: ClassVar[bool] = False
    """Whether `open` gives the object's hashes, and downloads nothing until a chunk is taken."""

    silent_when_absent: ClassVar[bool] = False
    """Whether an object that is not there may read as an empty one."""

    folder: str | None = None
    """The real path of the origin, if it is a local folder."""

    @abstractmethod
    def locate(self, name: str, source: str | None) -> str | None:
        """The address here of the object called `name`, which its record says came from `source`.

        None if this origin can give it no address. An address may hold secrets.
        """

    def is_foreign(self, source: str) -> bool:
        """Whether `source` is of this origin's sort (folder, host, bucket), but another one."""
        return False

    @abstractmethod
    def stat(self, address: str) -> ObjectInfo:
        """Describe the object without reading it."""

    @abstractmethod
    def open(self, address: str) -> AbstractContextManager[Transfer]:
        """Make one attempt to read the object from its first byte."""

    def part_size(self, address: str) -> int | None:
        """The size of the first part of an object that was uploaded in parts, if it is told."""
        return None

    def total_size(self, addresses: Iterable[str]) -> int | None:
        """The bytes in those of these objects that exist. None if that cannot be told cheaply."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release connections."""
