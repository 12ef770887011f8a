"""Sorts the values in S3's description of an object into what they can prove."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import Any

from inspector.model.digest import SIZES, Digest
from inspector.origins.base import Claim, ObjectInfo

_ETAG = re.compile(r'"?([0-9a-fA-F]{32})(?:-([0-9]{1,5}))?"?')
_CHECKSUM = re.compile(r"([A-Za-z0-9+/]+={0,2})(?:-([0-9]{1,5}))?")
_ALGORITHMS = ("sha256", "sha512", "sha1", "md5", "crc64nvme", "crc32c", "crc32")


def describe(head: Mapping[str, Any]) -> ObjectInfo:
    """Describe an object from boto3's answer to HeadObject."""
    headers = head["ResponseMetadata"]["HTTPHeaders"]
    etag = _ETAG.fullmatch(head.get("ETag", ""))
    parts = int(etag[2] or 0) if etag else None
    certain, claims = [], []
    for algorithm in _ALGORITHMS:
        found = _CHECKSUM.fullmatch(headers.get(f"x-amz-checksum-{algorithm}", ""))
        if not found or not (digest := _decode(algorithm, found[1])):
            continue
        if found[2]:
            claims.append(Claim(digest, int(found[2])))
        elif _covers_whole(algorithm, headers.get("x-amz-checksum-type"), parts):
            certain.append(digest)
        else:
            claims += dict.fromkeys([Claim(digest), Claim(digest, parts or 0)])
    # Under KMS or a customer's key, the ETag only looks like an MD5.
    by_kms = headers.get("x-amz-server-side-encryption", "").startswith("aws:kms")
    if etag and not by_kms and "x-amz-server-side-encryption-customer-algorithm" not in headers:
        claims.append(Claim(Digest("md5", etag[1].lower()), parts or 0))
    modified, version = head.get("LastModified"), head.get("VersionId")
    return ObjectInfo(
        size=head.get("ContentLength"),
        mtime=modified.timestamp() if modified else None,
        etag=head.get("ETag"),
        version=None if version == "null" else version,
        checksum=certain[0] if certain else None,
        claims=(*map(Claim, certain[1:]), *claims),
    )


def _covers_whole(algorithm: str, kind: str | None, parts: int | None) -> bool:
    """Whether a checksum is of the whole object. `parts` is None for an opaque ETag.

    Some servers leave both the `-N` and the type off a checksum that is made from parts.
    """
    if kind == "COMPOSITE":
        return False
    if parts == 0:
        return True
    # Only a CRC of the whole can be put together from those of parts.
    return kind == "FULL_OBJECT" and (parts is None or algorithm.startswith("crc"))


def _decode(algorithm: str, text: str) -> Digest | None:
    try:
        raw = base64.b64decode(text)
    except ValueError:
        return None
    return Digest(algorithm, raw.hex()) if len(raw) == SIZES[algorithm] else None
