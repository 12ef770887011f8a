"""Makes HTTP requests, and sees to their connections, proxies, credentials and redirects.

It uses httpx's transports and not its client, which logs whole URLs and keeps cookies.
"""

from __future__ import annotations

import ssl
import threading
from contextlib import closing, suppress
from typing import NamedTuple

import httpx

from inspector.origins.base import OriginError, OriginUnreachableError
from inspector.origins.breaker import Breaker
from inspector.origins.http import failures, settings
from inspector.origins.http.failures import host_of
from inspector.system.timeouts import timeout

MOST_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HEADERS = {"Accept": "*/*", "Accept-Encoding": "identity", "User-Agent": "cache-inspector"}
# The callers' threads bound the connections, so no request ever queues for one.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=64)


class _Route(NamedTuple):
    transport: httpx.HTTPTransport
    breaker: Breaker
    proxied: bool


class HttpClient:
    def __init__(self) -> None:
        self._timeout = timeout()
        self._extensions = {"timeout": httpx.Timeout(self._timeout).as_dict()}
        self._logins = settings.netrc_logins()
        self._lock = threading.Lock()
        self._routes: dict[tuple[str, bytes], _Route] = {}
        self._transports: dict[tuple[str, str | None], httpx.HTTPTransport] = {}

    def request(self, method: str, url: httpx.URL) -> httpx.Response:
        """Follow redirects, and return the answer with its body unread. The caller closes it."""
        login = _login_in(url) or self._logins.get(url.host)
        for _ in range(MOST_REDIRECTS + 1):
            response = self._send(method, url, login)
            location = response.headers.get("location")
            if response.status_code not in _REDIRECTS or not location:
                return response
            discard(response)
            target = _redirected(url, location)
            login = _login_in(target) or (login if may_share_credentials(url, target) else None)
            url = target
        raise OriginError(f"The origin {host_of(url)} redirects more than {MOST_REDIRECTS} times.")

    def close(self) -> None:
        with self._lock:
            for transport in self._transports.values():
                transport.close()
            self._transports.clear()
            self._routes.clear()

    def _send(self, method: str, url: httpx.URL, login: tuple[str, str] | None) -> httpx.Response:
        request = httpx.Request(method, url, headers=_HEADERS, extensions=self._extensions)
        if login:
            request = next(httpx.BasicAuth(*login).auth_flow(request))
        transport, breaker, proxied = self._route(url)
        with breaker.request():
            try:
                response = transport.handle_request(request)
            except httpx.TransportError as error:
                failure = failures.no_answer(error, host_of(url), self._timeout, proxied=proxied)
                breaker.failed(url.path, failure)
                raise failure from None
            response.request = request
            # A 500 is about one object. These say that the service behind the host is down.
            if response.status_code in (502, 503, 504):
                breaker.failed(url.path, failures.refusal(response))
            else:
                breaker.answered()
        return response

    def _route(self, url: httpx.URL) -> _Route:
        key = (url.scheme, url.netloc)
        with self._lock:
            if key not in self._routes:
                proxy = settings.proxy_for(url.scheme, url.host, url.port)
                if (url.scheme, proxy) not in self._transports:
                    self._transports[url.scheme, proxy] = _transport(url.scheme, proxy)
                transport = self._transports[url.scheme, proxy]
                self._routes[key] = _Route(transport, Breaker(host_of(url)), proxy is not None)
            return self._routes[key]


def parse_url(text: str) -> httpx.URL | None:
    """Return `text` as an HTTP URL that can be requested, if it is one."""
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536
        url.raw_host.decode().encode("idna")  # The socket module will do this too.
    except (httpx.InvalidURL, ValueError):
        return None
    # httpx escapes what no host name may hold, rather than refuse it.
    return url if usable and (":" in url.host or "%" not in url.host) else None


def same_host(first: httpx.URL, second: httpx.URL) -> bool:
    """A scheme's default port counts as none, so http://host and https://host are one host."""
    return (first.raw_host, first.port) == (second.raw_host, second.port)


def may_share_credentials(given_for: httpx.URL, other: httpx.URL) -> bool:
    return same_host(given_for, other) and (given_for.scheme, other.scheme) != ("https", "http")


def discard(response: httpx.Response) -> None:
    """Close an unwanted answer. Reading a short one first keeps its connection for reuse."""
    length = response.headers.get("content-length", "")
    with closing(response), suppress(httpx.TransportError):
        if response.request.method == "HEAD" or (length.isdigit() and len(length) <= 4):
            list(response.iter_raw())


def _transport(scheme: str, proxy: str | None) -> httpx.HTTPTransport:
    # Loading the authorities is slow, so plain HTTP gets a context that trusts nobody.
    context = (
        settings.tls_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    try:
        through = None
        if proxy:
            secure = proxy.lower().startswith("https:")
            through = httpx.Proxy(proxy, ssl_context=settings.tls_context() if secure else None)
        return httpx.HTTPTransport(verify=context, limits=_LIMITS, proxy=through)
    except (httpx.InvalidURL, ValueError, ImportError):
        raise OriginUnreachableError(
            "The proxy that the environment names cannot be used.",
            hint="Check HTTP_PROXY, HTTPS_PROXY and ALL_PROXY; SOCKS needs the socksio package.",
        ) from None


def _login_in(url: httpx.URL) -> tuple[str, str] | None:
    return (url.username, url.password) if url.userinfo else None


def _redirected(url: httpx.URL, location: str) -> httpx.URL:
    try:
        target = parse_url(str(url.copy_with(userinfo=b"").join(location)))
    except (httpx.InvalidURL, ValueError):
        target = None
    if target is None:
        raise OriginError(f"The origin {host_of(url)} redirects to something that is no HTTP URL.")
    return target
