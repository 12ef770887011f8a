"""Serves the drill's objects over HTTP on loopback, and cuts a download off on demand."""

from __future__ import annotations

import hashlib
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SIZE, MIDWAY = 1 << 20, 1 << 19
_DAY = 86400


@dataclass
class Served:
    """`midway` runs when half of this object has been sent, and says whether to go on."""

    name: str
    url: str
    data: bytes = field(default_factory=lambda: os.urandom(SIZE))
    modified: float = field(default_factory=lambda: time.time() - 2 * _DAY)
    midway: Callable[[], bool] = lambda: True
    requests: int = 0

    def replace(self) -> None:
        """Put other bytes of the same size under the same name."""
        self.data, self.modified = os.urandom(SIZE), self.modified + _DAY


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects: dict[str, Served] = {}

    def new_object(self, label: str) -> Served:
        name = f"drill-{label}-{os.urandom(4).hex()}.bin"
        served = self.objects[name] = Served(name, f"http://127.0.0.1:{self.server_port}/{name}")
        return served

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Say nothing, since every agent that is killed hangs up."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"

    def do_HEAD(self) -> None:
        self._begin()

    def do_GET(self) -> None:
        if not (begun := self._begin()):
            return
        served, start, end = begun
        data = served.data
        self.wfile.write(data[start : min(MIDWAY, end)])
        self.wfile.flush()
        if end <= MIDWAY or served.midway():
            self.wfile.write(data[max(start, MIDWAY) : end])

    def _begin(self) -> tuple[Served, int, int] | None:
        """Send the headers. Return the object and the range to send, if a body follows."""
        served = self.server.objects.get(self.path.partition("?")[0].lstrip("/"))
        if served is None:
            self._headers(404, {"Content-Length": "0"})
            return None
        served.requests += 1
        etag = f'"{hashlib.sha256(served.data).hexdigest()[:20]}"'
        modified = formatdate(served.modified, usegmt=True)
        headers = {"ETag": etag, "Last-Modified": modified, "Accept-Ranges": "bytes"}
        known = self.headers.get("If-None-Match") or self.headers.get("If-Modified-Since")
        if known in (etag, modified):
            self._headers(304, headers)
            return None
        status, start, end = 200, 0, SIZE
        asked = re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", self.headers.get("Range", ""))
        if asked and self.headers.get("If-Range", etag) in (etag, modified):
            status, start, end = 206, int(asked[1]), min(int(asked[2] or SIZE) + 1, SIZE)
            if start >= end:
                nothing = {"Content-Range": f"bytes */{SIZE}", "Content-Length": "0"}
                self._headers(416, nothing)
                return None
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{SIZE}"
        body = {"Content-Type": "application/octet-stream", "Content-Length": str(end - start)}
        self._headers(status, headers | body)
        return served, start, end

    def _headers(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving() -> Iterator[Server]:
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
