"""The files of `index-v5`: lines of a SHA-1, a tab and JSON, appended by npm."""

from __future__ import annotations

import binascii
import hashlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from inspector.model.digest import SIZES, Digest, parse_digest
from inspector.model.step import Edit, EditOutcome
from inspector.stores.common.records import LARGEST_RECORDS, read_small

REQUEST = "make-fetch-happen:request-cache:"
TORN = "torn"
"""The locator of a bucket's lines that lack their own checksum."""
# What npm compares to tell whether a line answers a request.
_NEGOTIATED = ("accept", "accept-encoding", "accept-language", "host")


class Metadata(msgspec.Struct, rename="camel", gc=False):
    time: float | None = None
    status: int | None = None
    req_headers: dict[str, Any] = {}
    res_headers: dict[str, Any] = {}
    options: dict[str, Any] = {}


class IndexRecord(msgspec.Struct, gc=False):
    key: str
    integrity: str | None = None
    time: float | None = None
    size: int | str | None = None
    metadata: Metadata | None = None

    def asked(self, header: str) -> str:
        return _text(self.metadata.req_headers.get(header)) if self.metadata else ""

    def answered(self, header: str) -> str:
        return _text(self.metadata.res_headers.get(header)) if self.metadata else ""

    @property
    def variant(self) -> str:
        """Equal for lines of which npm uses only the newest."""
        facts: list[object] = [self.key]
        if self.metadata:
            facts += map(self.metadata.req_headers.get, _NEGOTIATED)
            facts.append(self.metadata.options.get("compress"))
        return _sha1(msgspec.json.encode(facts))[:20]


class _BareRecord(msgspec.Struct):
    """Other programs keep whatever they like as metadata."""

    key: str
    integrity: str | None = None
    time: float | None = None


class Line(NamedTuple):
    text: bytes
    record: IndexRecord
    deleted: bool = False
    """A tombstone follows it. That hides it from `npm cache ls`, but a fetch still uses it."""


_decode = msgspec.json.Decoder(IndexRecord).decode


def read_bucket(path: str) -> tuple[dict[str, Line], list[bytes]]:
    """The live lines by variant, and the torn ones. A redirect is live, and has no integrity."""
    live: dict[str, Line] = {}
    torn = []
    for text in filter(None, read_small(path, LARGEST_RECORDS).split(b"\n")):
        if (record := record_in(text)) is None:
            torn.append(text)
        elif record.integrity or (record.metadata and record.metadata.status):
            live[record.variant] = Line(text, record)
        else:
            for variant, line in live.items():
                if line.record.key == record.key:
                    live[variant] = line._replace(deleted=True)
    return live, torn


def record_in(line: bytes) -> IndexRecord | None:
    """None if npm would skip the line."""
    checksum, _, text = line.partition(b"\t")
    if _sha1(text).encode() != checksum:
        return None
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        try:
            bare = msgspec.json.decode(text, type=_BareRecord)
        except (ValueError, RecursionError):
            return None
        return IndexRecord(bare.key, bare.integrity, bare.time)


def digest_in(integrity: str) -> Digest | None:
    """The strongest hash of an SRI list, which is the one that npm reads by."""
    algorithm, _, body = integrity.partition("-")
    if len(body) == 88 and algorithm == "sha512":  # Nearly all are, and this way is quicker.
        try:
            raw = binascii.a2b_base64(body, strict_mode=True)
        except ValueError:
            return None
        return Digest(algorithm, raw.hex()) if len(raw) == SIZES[algorithm] else None
    digest = parse_digest(integrity)
    return digest if digest and digest.algorithm else None


def bucket_path(root: str, key: str) -> str:
    name = hashlib.sha256(key.encode()).hexdigest()
    return f"{root}/index-v5/{name[:2]}/{name[2:4]}/{name[4:]}"


def content_path(root: str, digest: Digest) -> str:
    name = digest.hex
    return f"{root}/content-v2/{digest.algorithm}/{name[:2]}/{name[2:4]}/{name[4:]}"


def edit(content: bytes, edits: Sequence[Edit]) -> tuple[bytes, list[EditOutcome]]:
    """A record is all the lines of a variant, since dropping the newest would revive an older."""
    lines, outcomes = content.split(b"\n"), []
    for change in edits:
        own = [line for line in lines if line and _locator_of(line) == change.locator]
        now = b"\n".join(own if change.locator == TORN else own[-1:])
        if now == os.fsencode(change.new or ""):
            outcomes.append(EditOutcome.ALREADY)
        elif now == os.fsencode(change.old or ""):
            lines = [line for line in lines if line not in own]
            if change.new is not None:
                # First, so that whatever npm has written since stays the newest.
                rest = lines[1:] if lines[:1] == [b""] else lines
                lines = [b"", *os.fsencode(change.new).split(b"\n"), *rest]
            outcomes.append(EditOutcome.APPLIED)
        else:
            outcomes.append(EditOutcome.CONFLICT)
    return b"\n".join(lines), outcomes


def _locator_of(line: bytes) -> str:
    record = record_in(line)
    return record.variant if record else TORN


def _sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


def _text(value: object) -> str:
    """npm 6 kept each header as a list."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
