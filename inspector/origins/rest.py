"""restic's REST server as an origin. An address is `rest:` and the object's URL."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from inspector.model.errors import UsageError
from inspector.origins.base import (
    ObjectAbsentError,
    ObjectInfo,
    Origin,
    OriginError,
    OriginUnreachableError,
    Transfer,
)
from inspector.origins.http.client import host_of, parse_url
from inspector.origins.http.origin import HttpOrigin

_PREFIX = "rest:"
_KINDS = "data|index|snapshots|keys|locks"
_NAME = re.compile(rf"(?:\./)?(?:config|({_KINDS})/(?:[0-9a-f]{{2}}/)?([0-9a-f]{{64}}))")
_ADDRESS = re.compile(rf"rest:(.+)/(?:config|(?:{_KINDS})/[0-9a-f]{{64}})", re.IGNORECASE)


class RestOrigin(Origin):
    def __init__(self, spec: str | None) -> None:
        """With no `spec`, it reads whichever address it is given."""
        self._base = None if spec is None else spec[len(_PREFIX) :].strip().rstrip("/")
        if self._base is not None and parse_url(self._base) is None:
            raise UsageError(
                "The origin is not the URL of a REST server.",
                hint="Write it as restic does: rest:https://host:8000/repository/.",
            )
        self._http = HttpOrigin(None)
        self._repositories: set[str] = set()

    def locate(self, name: str, source: str | None) -> str | None:
        if self._base is None:
            return source if source and _ADDRESS.fullmatch(source) else None
        if not (found := _NAME.fullmatch(name)):
            return None
        return f"{_PREFIX}{self._base}/" + (f"{found[1]}/{found[2]}" if found[1] else "config")

    def stat(self, address: str) -> ObjectInfo:
        with self._in_a_repository(address):
            return self._http.stat(_url_of(address))

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        with self._in_a_repository(address), self._http.open(_url_of(address)) as transfer:
            yield transfer

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _in_a_repository(self, address: str) -> Iterator[None]:
        """A wrong path answers 404 for everything, which must not read as objects lost."""
        try:
            yield
        except ObjectAbsentError:
            found = _ADDRESS.fullmatch(address)
            if found and found[1] not in self._repositories:
                self._require_config(found[1])
            raise

    def _require_config(self, base: str) -> None:
        try:
            self._http.stat(_url_of(f"{_PREFIX}{base}/config"))
        except ObjectAbsentError:
            url = parse_url(base)
            raise OriginUnreachableError(
                f"The server {host_of(url) if url else ''} has no restic repository at that path.",
                hint="Give the same URL as to restic's --repo.",
            ) from None
        self._repositories.add(base)


def _url_of(address: str) -> str:
    """The HTTP URL, with the login that restic itself would take from the environment."""
    url = parse_url(address[len(_PREFIX) :])
    if url is None:
        raise OriginError("The object's address is not that of a REST server.")
    if not url.userinfo and (user := os.environ.get("RESTIC_REST_USERNAME")):
        login = (user, os.environ.get("RESTIC_REST_PASSWORD", ""))
        url = url.copy_with(userinfo=":".join(quote(part, safe="") for part in login).encode())
    return str(url)
