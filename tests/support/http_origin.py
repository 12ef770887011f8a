"""A scripted HTTP origin on loopback.

with ScriptedOrigin({"a.bin": data}) as origin:
    origin.script("a.bin", Reply(status=503), Reply(cut_at=100))  # then it is served whole
    origin.always("b.bin", Reply(redirect=origin.url_of("a.bin")))
    origin.default = Reply(latency=0.05)                           # every other request
    ...
    assert origin.asked("GET") == ["a.bin"] * 3
"""

from __future__ import annotations

import socket
import ssl
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


@dataclass(frozen=True)
class Reply:
    """How to answer one request. The default is the whole object, or 404."""

    status: int | None = None
    body: bytes | None = None
    """Sent instead of the object."""
    headers: dict[str, str] = field(default_factory=dict)
    framing: str = "length"
    """ "length", "chunked", or "none" for a body that ends when the connection does."""
    cut_at: int | None = None
    """Close the connection after so many bytes of the body."""
    stall_at: int | None = None
    """Go silent after so many bytes of the body, until `release()` or the server stops."""
    latency: float = 0
    """Seconds before the headers."""
    redirect: str | None = None
    hang_up: bool = False
    """Close the connection without a word."""
    head_status: int | None = None
    """The status for HEAD, where it differs."""


@dataclass(frozen=True)
class Request:
    method: str
    name: str
    """The path, unescaped, without its first slash."""
    target: str
    """As sent, with the query."""
    headers: Message
    client_port: int


class ScriptedOrigin:
    """Serves `objects`, which may be changed while it runs."""

    def __init__(self, objects=None, *, default=None, port=0, tls: ssl.SSLContext | None = None):
        self.objects: dict[str, bytes] = {} if objects is None else objects
        self.default: Reply = default or Reply()
        self.requests: list[Request] = []
        self._scripts: dict[str, deque[Reply]] = {}
        self._standing: dict[str, Reply] = {}
        self._lock = threading.Condition()
        self._released, self._stopped = threading.Event(), threading.Event()
        self._server = _Server(self, port, tls)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/"
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=(0.01,), daemon=True
        )
        self._thread.start()

    def url_of(self, name: str) -> str:
        return self.url + quote(name, errors="surrogateescape")

    def script(self, name: str, *replies: Reply | int) -> None:
        """Answer the next requests for `name` so, one each. A number is a status."""
        with self._lock:
            self._scripts[name] = deque(Reply(r) if isinstance(r, int) else r for r in replies)

    def always(self, name: str, reply: Reply | int) -> None:
        """Answer so for `name` whenever its script has run out."""
        self._standing[name] = Reply(reply) if isinstance(reply, int) else reply

    def asked(self, method: str | None = None) -> list[str]:
        return [each.name for each in self.requests if method in (None, each.method)]

    def wait_for_requests(self, count: int, timeout: float = 20) -> None:
        with self._lock:
            arrived = self._lock.wait_for(lambda: len(self.requests) >= count, timeout)
        assert arrived, f"only {len(self.requests)} of {count} requests came"

    def release(self) -> None:
        """Let stalled bodies go on, now and from now on."""
        self._released.set()

    def stop(self) -> None:
        """Drop every connection and refuse new ones."""
        if self._stopped.is_set():
            return
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.release()
        self._thread.join()

    def __enter__(self) -> ScriptedOrigin:
        return self

    def __exit__(self, *_) -> None:
        self.stop()

    def _reply_to(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            self._lock.notify_all()
            if script := self._scripts.get(request.name):
                return script.popleft()
            return self._standing.get(request.name, self.default)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, origin, port, tls):
        self.origin, self.tls, self.connections = origin, tls, set()
        super().__init__(("127.0.0.1", port), _Handler)

    def get_request(self):
        connection, address = super().get_request()
        if self.tls:
            connection = self.tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self.connections.add(connection)
        return connection, address

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # clients hang up on purpose
            super().handle()

    def do_GET(self):
        origin = self.server.origin
        name = unquote(urlsplit(self.path).path, errors="surrogateescape").removeprefix("/")
        request = Request(self.command, name, self.path, self.headers, self.client_address[1])
        reply = origin._reply_to(request)
        if origin._stopped.wait(reply.latency) or reply.hang_up:
            self.close_connection = True
            return
        body = origin.objects.get(name) if reply.body is None else reply.body
        status = reply.status or (302 if reply.redirect else 404 if body is None else 200)
        if body is None or (status >= 300 and reply.body is None):
            body = b""
        if self.command == "HEAD":
            self._send_headers(reply.head_status or status, reply, len(body))
        else:
            self._send_headers(status, reply, len(body))
            self._send_body(reply, body)

    do_HEAD = do_GET

    def _send_headers(self, status, reply, length):
        framing = {
            "length": {"Content-Length": str(length)},
            "chunked": {"Transfer-Encoding": "chunked"},
            "none": {"Connection": "close"},
        }[reply.framing]
        location = {"Location": reply.redirect} if reply.redirect else {}
        self.send_response(status)
        for header, value in (framing | location | reply.headers).items():
            self.send_header(header, value)
        self.end_headers()

    def _send_body(self, reply, body):
        sent = body[: reply.cut_at]
        if reply.stall_at is not None:
            self._write(reply, sent[: reply.stall_at])
            self.server.origin._released.wait()
            sent = sent[reply.stall_at :]
        self._write(reply, sent)
        if reply.cut_at is not None and reply.cut_at < len(body):
            self.close_connection = True
        elif reply.framing == "chunked":
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, reply, data):
        if data:
            chunked = reply.framing == "chunked"
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data) if chunked else data)

    def log_message(self, *_):
        pass
