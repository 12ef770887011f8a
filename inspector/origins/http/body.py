"""Turns an answer into the object's own bytes, and says whether an early end would be seen."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from itertools import chain

import httpx

from inspector.model.digest import Digest, parse_digest
from inspector.origins.base import ObjectInfo, OriginError, Transfer
from inspector.origins.http import failures
from inspector.origins.retry import whole_body

_CHUNK = 1 << 20
_PEEK = 4096
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
# Each content coding has the endings of files that are stored in it. Any other label is noise:
# buckets serve whatever the uploader wrote, such as "utf-8" or "aws-chunked".
_CODINGS = {
    "gzip": (".gz", ".tgz", ".svgz"),
    "br": (".br",),
    "zstd": (".zst", ".tzst"),
    "deflate": (".zz",),
    "compress": (".z",),
}
_REPR_DIGEST = re.compile(r"(sha-256|sha-512)=:([A-Za-z0-9+/=]+):", re.IGNORECASE)


def describe(response: httpx.Response, *, as_sent: bool | None = None) -> ObjectInfo:
    """The length and the digest in the headers count only if the object travels `as_sent`."""
    if as_sent is None:
        as_sent = not _codings(response)
    return ObjectInfo(
        size=_length(response) if as_sent else None,
        mtime=failures.http_date(response.headers.get("last-modified")),
        etag=response.headers.get("etag"),
        checksum=_stated_digest(response) if as_sent else None,
        answered_at=failures.http_date(response.headers.get("date")),
    )


def transfer_of(response: httpx.Response, asked: httpx.URL) -> Transfer:
    due = _length(response)
    chunks = whole_body(
        response.iter_raw(), due, stall=httpx.TimeoutException, cut=httpx.TransportError
    )
    framed = "transfer-encoding" in response.headers or due is not None
    if codings := _codings(response):
        paths = (asked.path.lower(), response.url.path.lower())
        named_as_coded = any(path.endswith(_CODINGS[codings[0]]) for path in paths)
        if codings == ["gzip"]:
            head = b""
            while len(head) < _PEEK and (chunk := next(chunks, None)) is not None:
                head += chunk
            chunks = chain([head], chunks)
            if _is_gzipped_in_transit(head, named_as_coded):
                return Transfer(describe(response, as_sent=False), _gunzip(chunks))
        elif len(codings) > 1 or not named_as_coded:
            raise OriginError(
                f"The origin sent the object coded as {', '.join(codings)}, though asked not to."
            )
    return Transfer(describe(response, as_sent=True), chunks, framed)


def _codings(response: httpx.Response) -> list[str]:
    labels = response.headers.get_list("content-encoding", split_commas=True)
    names = (label.lower().removeprefix("x-") for label in labels)
    return [name for name in names if name in _CODINGS]


def _length(response: httpx.Response) -> int | None:
    text = response.headers.get("content-length", "")
    return int(text) if text.isdigit() and "transfer-encoding" not in response.headers else None


def _stated_digest(response: httpx.Response) -> Digest | None:
    # Sorting puts SHA-256 first, which is likelier to be the record's algorithm.
    for name, value in sorted(_REPR_DIGEST.findall(response.headers.get("repr-digest", ""))):
        if digest := parse_digest(value, name.lower().replace("-", "")):
            return digest
    return None


def _is_gzipped_in_transit(head: bytes, named_as_gzip: bool) -> bool:
    if not head or not _GZIP_MAGIC.startswith(head[:2]):
        return False
    if not named_as_gzip:
        return True
    # Servers often label a .gz file as it lies. It was coded again only if gzip is inside too.
    try:
        return zlib.decompressobj(_GZIP_WINDOW).decompress(head, 2) == _GZIP_MAGIC
    except zlib.error:
        return False


def _gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    decoder = zlib.decompressobj(_GZIP_WINDOW)
    try:
        for chunk in chunks:
            while chunk:
                if decoder.eof:
                    if not (chunk := chunk.lstrip(b"\0")):
                        break
                    decoder = zlib.decompressobj(_GZIP_WINDOW)
                if data := decoder.decompress(chunk, _CHUNK):
                    yield data
                chunk = decoder.unused_data if decoder.eof else decoder.unconsumed_tail
    except zlib.error:
        raise OriginError("The origin sent a broken gzip stream.", retryable=True) from None
    if not decoder.eof:
        raise OriginError(
            "The download from the origin was cut off: its gzip stream does not end.",
            retryable=True,
        )
