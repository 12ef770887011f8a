"""A bucket as an origin. An address is a `Place`, written out."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from inspector.model.errors import UsageError
from inspector.origins.base import (
    ObjectAbsentError,
    ObjectChangingError,
    ObjectInfo,
    Origin,
    OriginError,
    OriginUnreachableError,
    Transfer,
)
from inspector.origins.key_paths import is_windows_path, names_below, scheme_of, segments
from inspector.origins.retry import with_retries
from inspector.origins.s3.hashes import describe
from inspector.origins.s3.locations import Place, is_key, named_endpoint, parse_place
from inspector.system.timeouts import timeout

if TYPE_CHECKING:
    from inspector.origins.s3.client import Client

PAGE = 1000
_SPARE_PAGES = 20
_NO_BOTO = "Reading S3 needs boto3, which is not installed."
_INSTALL = 'In the clone of cache-inspector, run: pip install ".[s3]"'


class S3Origin(Origin):
    states_hashes = True

    def __init__(self, spec: str | None) -> None:
        """With no `spec`, it reads whichever bucket an address names."""
        self._base = None if spec is None else _require_place(spec)
        self._timeout = timeout()
        self._lock = threading.Lock()
        self._clients: dict[str | None, Client | OriginError] = {}
        self._buckets: set[tuple[str | None, str]] = set()
        """Those that are known to exist."""

    def locate(self, name: str, source: str | None) -> str | None:
        base = self._base
        named = [place for text in (source, name) if text and (place := parse_place(text))]
        if base is None:
            return str(named[0]) if named and is_key(named[0].key) else None
        for place in named:
            if place.bucket == base.bucket and _is_under(place.key, base.key) and is_key(place.key):
                return str(place._replace(endpoint=base.endpoint))
        own = parse_place(name)
        below = _below(base.key, f"/{own.key}" if own else name)
        key = f"{base.key}/{below}" if base.key else below
        return str(base._replace(key=key)) if below and is_key(key) else None

    def is_foreign(self, source: str) -> bool:
        place, base = parse_place(source), self._base
        if not place or not base:
            return False
        return place.bucket != base.bucket or not _is_under(place.key, base.key)

    def stat(self, address: str) -> ObjectInfo:
        return describe(self._head(_place(address)))

    @contextmanager
    def open(self, address: str) -> Iterator[Transfer]:
        info = self.stat(address)
        with closing(self._download(_place(address), info)) as chunks:
            yield Transfer(info, chunks, framed=info.size is not None)

    def part_size(self, address: str) -> int | None:
        with suppress(OriginError):
            size: int | None = self._call("head_object", _place(address), PartNumber=1).get(
                "ContentLength"
            )
            return size
        return None

    def total_size(self, addresses: Iterable[str]) -> int | None:
        keys: dict[tuple[str | None, str], set[str]] = defaultdict(set)
        for place in filter(None, map(parse_place, addresses)):
            keys[place.endpoint, place.bucket].add(place.key)
        try:
            return sum(self._listed_size(*where, wanted) for where, wanted in keys.items())
        except OriginError:
            return None

    def close(self) -> None:
        with self._lock:
            for client in self._clients.values():
                if not isinstance(client, OriginError):
                    client.close()
            self._clients.clear()

    def _client(self, endpoint: str | None) -> Client:
        with self._lock:
            if endpoint not in self._clients:
                try:
                    from inspector.origins.s3.client import Client

                    self._clients[endpoint] = Client(endpoint, self._timeout)
                except ImportError:
                    self._clients[endpoint] = OriginUnreachableError(_NO_BOTO, hint=_INSTALL)
                except OriginError as error:
                    self._clients[endpoint] = error
            client = self._clients[endpoint]
        if isinstance(client, OriginError):
            raise OriginUnreachableError(client.message, hint=client.hint)
        return client

    def _call(self, operation: str, place: Place, **more: Any) -> dict[str, Any]:
        if place.version:
            more["VersionId"] = place.version
        client = self._client(place.endpoint)
        return client.call(operation, Bucket=place.bucket, Key=place.key, **more)

    def _head(self, place: Place) -> dict[str, Any]:
        server = self._client(place.endpoint).name
        from inspector.origins.s3.failures import CHECK_ENDPOINT, UnexplainedError

        try:
            head = self._call("head_object", place, ChecksumMode="ENABLED")
        except UnexplainedError as error:
            if error.status == 404 and place[:2] in self._buckets:
                raise ObjectAbsentError(f"The bucket {place.bucket} has no such object.") from None
            raise self._reason_for(place, error) from None
        if "ETag" not in head:
            raise OriginUnreachableError(
                f"{server} does not answer as S3 does.", hint=CHECK_ENDPOINT
            )
        self._buckets.add(place[:2])
        return head

    def _reason_for(self, place: Place, refusal: OriginError) -> OriginError:
        """Only a GET is told whether the object is absent, or the bucket, or S3 itself."""
        from inspector.origins.s3.failures import UnexplainedError

        try:
            self._call("get_object", place, Range="bytes=0-0")["Body"].close()
        except UnexplainedError as error:
            return OriginUnreachableError(error.message, hint=error.hint)
        except OriginError as error:
            if isinstance(error, ObjectAbsentError):
                self._buckets.add(place[:2])
            return error
        return OriginError(refusal.message, hint=refusal.hint, retryable=True)

    def _download(self, place: Place, info: ObjectInfo) -> Generator[bytes]:
        from inspector.origins.s3.client import chunks_of

        changed = ObjectChangingError("The origin's object changed while it was being read.")
        try:
            answer = self._call("get_object", place, IfMatch=info.etag)
        except ObjectAbsentError:
            raise changed from None
        with closing(answer["Body"]) as body:
            # Not every server honours If-Match.
            if answer.get("ETag", info.etag) != info.etag:
                raise changed
            yield from chunks_of(body, info.size)

    def _listed_size(self, endpoint: str | None, bucket: str, keys: set[str]) -> int:
        first, last = min(keys), max(keys)
        prefix = first[: _shared_length(first, last)]
        # A directory bucket lists in no order, from no given key, and only whole folders.
        ordered = not bucket.endswith("--x-s3")
        ask = partial(
            self._client(endpoint).call,
            "list_objects_v2",
            Bucket=bucket,
            Prefix=prefix if ordered else prefix[: prefix.rfind("/") + 1],
            MaxKeys=PAGE,
        )
        total, position = 0, {"StartAfter": first[:-1]} if ordered and first[:-1] else {}
        # A few keys strewn over a vast bucket are not worth listing it all.
        for _ in range(_SPARE_PAGES + len(keys) // 10):
            page = with_retries(partial(ask, **position))
            objects = page.get("Contents", [])
            total += sum(each["Size"] for each in objects if each["Key"] in keys)
            token = page.get("NextContinuationToken")
            if not token or (ordered and objects and objects[-1]["Key"] >= last):
                return total
            position = {"ContinuationToken": token}
        raise OriginError("The bucket is too large to list.")


def _require_place(spec: str) -> Place:
    place = parse_place(spec.strip())
    if place is None or place.version:
        raise UsageError(
            "The origin names no S3 bucket.",
            hint="Write it as s3://bucket/prefix or s3:https://server/bucket/prefix. "
            "Credentials come from the AWS configuration.",
        )
    if (endpoint := named_endpoint()) and not re.match(r"https?://[^/]", endpoint):
        raise UsageError(
            "The S3 endpoint is no HTTP URL.", hint="Write --endpoint-url as https://host:port."
        )
    if find_spec("boto3") is None:
        raise UsageError(_NO_BOTO, hint=_INSTALL)
    return place._replace(key=place.key.rstrip("/"))


def _place(address: str) -> Place:
    place = parse_place(address)
    if place is None or not is_key(place.key):
        raise OriginError("The object's address names no object in S3.")
    return place


def _is_under(key: str, prefix: str) -> bool:
    return not prefix or key.startswith(f"{prefix}/")


def _below(prefix: str, name: str) -> str:
    """The part of the object's key that follows the prefix; empty if `name` can have none."""
    rooted = name.startswith("/") or scheme_of(name) or is_windows_path(name)
    if not rooted and "\\" not in name and not {".", ".."} & set(name.split("/")):
        return name  # in a key, even a doubled slash counts
    return "/".join(names_below(segments(prefix) or [], name) or [])


def _shared_length(first: str, last: str) -> int:
    pairs = enumerate(zip(first, last, strict=False))
    return next((at for at, (one, other) in pairs if one != other), len(first))
