"""Hashes a file of the verified cache while reading it."""

from __future__ import annotations

from inspector.content.hashing import OWN_ALGORITHM, Sink, hash_chunks, read_chunks
from inspector.system.files import open_regular


def blake3_of(path: str, *sinks: Sink) -> str:
    """The hash of the very bytes that `sinks` were given."""
    with open(open_regular(path)[0], "rb", buffering=0) as file:
        return hash_chunks(read_chunks(file), [OWN_ALGORITHM], sinks=sinks).digests[0].hex
