"""Parses HTTP URLs, and compares their hosts."""

from __future__ import annotations

import httpx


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


def host_of(url: httpx.URL) -> str:
    return url.netloc.decode()
