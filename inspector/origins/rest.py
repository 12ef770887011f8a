"""Reads objects from restic's REST server. An address is `rest:` and the object's URL."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from inspector.model.errors import UsageError
from inspector.origins.base import (
    ObjectAbsentError,
    ObjectInfo,
    OriginError,
    OriginUnreachableError,
    Transfer,
)
from inspector.origins.http.origin import HttpOrigin
from inspector.origins.http.urls import host_of, parse_url

_PREFIX = "rest:"
_KINDS = "data|index|snapshots|keys|locks"
_NAME = re.compile(rf"(?:\./)?(?:config|({_KINDS})/(?:[0-9a-f]{{2}}/)?([0-9a-f]{{64}}))")
_ADDRESS = re.compile(rf"rest:(.+)/(?:config|(?:{_KINDS})/[0-9a-f]{{64}})", re.IGNORECASE)


class RestOrigin(HttpOrigin):
    def __init__(self, spec: str | None) -> None:
        """With no `spec`, it reads whichever address it is given."""
        self._repository = None if spec is None else spec[len(_PREFIX) :].strip().rstrip("/")
        if self._repository is not None and parse_url(self._repository) is None:
            raise UsageError(
                "The origin is not the URL of a REST server.",
                hint="Write it as restic does: rest:https://host:8000/repository/.",
            )
        super().__init__(None)
        self._existing_repositories: set[str] = set()

    def locate(self, name: str, source: str | None) -> str | None:
        if self._repository is None:
            return source if source and _ADDRESS.fullmatch(source) else None
        if not (found := _NAME.fullmatch(name)):
            return None
        path = f"{found[1]}/{found[2]}" if found[1] else "config"
        return f"{_PREFIX}{self._repository}/{path}"

    def stat(self, address: str) -> ObjectInfo:
        with self._in_a_repository(address):
            return super().stat(address)

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        with self._in_a_repository(address), super().open(address) as transfer:
            yield transfer

    @contextmanager
    def _in_a_repository(self, address: str) -> Iterator[None]:
        """A wrong path answers 404 for everything, which must not be taken for lost objects."""
        try:
            yield
        except ObjectAbsentError:
            found = _ADDRESS.fullmatch(address)
            if found and found[1] not in self._existing_repositories:
                self._require_config(f"{_PREFIX}{found[1]}/config")
                self._existing_repositories.add(found[1])
            raise

    def _require_config(self, address: str) -> None:
        try:
            super().stat(address)
        except ObjectAbsentError:
            host = host_of(self._url_of(address))
            raise OriginUnreachableError(
                f"The server {host} has no restic repository at that path.",
                hint="Give the same URL as to restic's --repo.",
            ) from None

    def _url_of(self, address: str) -> httpx.URL:
        """Return the HTTP URL, with the login that restic would take from the environment."""
        url = parse_url(address[len(_PREFIX) :])
        if url is None:
            raise OriginError("The object's address is not that of a REST server.")
        if not url.userinfo and (user := os.environ.get("RESTIC_REST_USERNAME")):
            login = (user, os.environ.get("RESTIC_REST_PASSWORD", ""))
            url = url.copy_with(userinfo=":".join(quote(part, safe="") for part in login).encode())
        return url
