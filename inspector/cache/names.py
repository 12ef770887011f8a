"""Makes the key of an entry: an object id without secrets, and a pin for the object's state."""

from __future__ import annotations

import hmac
import re

from inspector.content.hashing import is_available, needs_size
from inspector.model.digest import Digest, parse_digest
from inspector.model.errors import UsageError
from inspector.model.text import MASK
from inspector.origins.base import ObjectInfo

UNPINNED = "bytes:"
"""This starts the pin of an entry that has no validator, and is therefore never a hit."""
REVALIDATED = "pin GLOB 'etag:*' OR pin GLOB 'modified:*'"

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*://)(?:(?P<user>[^/?#]*)@)?(?P<place>[^?#]*)(?P<query>.*)",
    re.DOTALL,
)
_SETTLED = 2.0
_SETTLED_BY_OUR_CLOCK = 60.0


def object_id_of(name: str, salt: str) -> str:
    """`name`, with the user and the query of a URL turned into a tag, and its password dropped."""
    url = _URL.fullmatch(require_text(name, "object id"))
    if not url or not (url["user"] or url["query"]):
        return name
    user, _, _ = (url["user"] or "").partition(":")
    tag = hmac.digest(salt.encode(), f"{user}@{url['query']}".encode(), "sha256")
    return f"{url['scheme']}{url['place']}#{tag[:16].hex()}"


def public_source(source: str) -> str:
    url = _URL.fullmatch(require_text(source, "source"))
    if not url:
        return source
    return url["scheme"] + url["place"] + (f"?{MASK}" if url["query"].startswith("?") else "")


def require_text(text: str, what: str) -> str:
    if not isinstance(text, str) or not text or re.search("[\0\ud800-\udfff]", text):
        raise UsageError(f"The {what} is empty or is not text.", hint="Give it as UTF-8 text.")
    return text


def expected_digest(expect: str | Digest | None) -> Digest | None:
    if expect is None:
        return None
    digest = parse_digest(str(expect))
    if digest is None or not digest.algorithm:
        raise UsageError(
            f"Cannot read the expected hash {str(expect)!r}.",
            hint="Write it as ALGO:HEX with all its digits, as in sha256:9f86d081...",
        )
    if needs_size(digest.algorithm) or not is_available(digest.algorithm):
        raise UsageError(
            f"A download cannot be checked with {digest.algorithm}.",
            hint="Expect another hash, such as sha256.",
        )
    return digest


def given_pin(expected: Digest | None, version: str | None) -> str:
    if version is not None:
        require_text(version, "version")
    if expected:
        return f"hash:{expected}"
    if version is None:
        raise UsageError(
            "An object id alone cannot tell an object from its next version.",
            hint="Give expect= or version=.",
        )
    return f"version:{version}"


def validator_pin(info: ObjectInfo, size: int | None, asked_at: float) -> str | None:
    """The pin for what the origin says of its object, or None if other bytes could share it."""
    etag, settled = info.etag or "", _is_settled(info, asked_at)
    second = None if info.mtime is None else int(info.mtime)
    if etag and not etag.startswith("W/"):
        # nginx and others make the ETag from the size and the second of the last change.
        from_clock = second is not None and (f"{second:x}" in etag.lower() or str(second) in etag)
        return f"etag:{etag}" if settled or not from_clock else None
    return f"modified:{second}:{size}:{etag}" if settled and size is not None else None


def _is_settled(info: ObjectInfo, asked_at: float) -> bool:
    """Whether the second of the last change is over, so that another change would show."""
    if info.mtime is None:
        return False
    if info.answered_at is None:
        return asked_at - info.mtime >= _SETTLED_BY_OUR_CLOCK
    return info.answered_at - info.mtime >= _SETTLED
