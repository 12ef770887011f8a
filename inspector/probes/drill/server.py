"""Serves the drill's objects over HTTP on loopback, and cuts a download off on demand."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formatdate

from inspector.system.loopback import LoopbackServer, QuietHandler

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


class Server(LoopbackServer):
    def __init__(self) -> None:
        super().__init__(_Handler)
        self.objects: dict[str, Served] = {}

    def new_object(self, label: str) -> Served:
        name = f"drill-{label}-{os.urandom(4).hex()}.bin"
        served = self.objects[name] = Served(name, self.url + name)
        return served


class _Handler(QuietHandler):
    server: Server
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        served = self.server.objects.get(self.path.partition("?")[0].lstrip("/"))
        if served is None:
            return self._headers(404, {"Content-Length": "0"})
        served.requests += 1
        etag = f'"{hashlib.sha256(served.data).hexdigest()[:20]}"'
        modified = formatdate(served.modified, usegmt=True)
        headers = {"ETag": etag, "Last-Modified": modified, "Accept-Ranges": "bytes"}
        known = self.headers.get("If-None-Match") or self.headers.get("If-Modified-Since")
        if known in (etag, modified):
            return self._headers(304, headers)
        status, start, end = 200, 0, SIZE
        asked = re.fullmatch(r"bytes=(\d{1,12})-(\d{0,12})", self.headers.get("Range", ""))
        if asked and self.headers.get("If-Range", etag) in (etag, modified):
            status, start, end = 206, int(asked[1]), min(int(asked[2] or SIZE) + 1, SIZE)
            if start >= end:
                nothing = {"Content-Range": f"bytes */{SIZE}", "Content-Length": "0"}
                return self._headers(416, nothing)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{SIZE}"
        body = {"Content-Type": "application/octet-stream", "Content-Length": str(end - start)}
        self._headers(status, headers | body)
        if self.command == "GET":
            data = served.data
            self.wfile.write(data[start : min(MIDWAY, end)])
            if end <= MIDWAY or served.midway():
                self.wfile.write(data[max(start, MIDWAY) : end])
        return None

    do_HEAD = do_GET

    def _headers(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
