"""Packs entries, evidence and text into values that SQLite and worker processes can take."""

from __future__ import annotations

import json

import msgspec

from inspector.model.entry import Entry
from inspector.model.evidence import Evidence

Column = str | bytes
"""The catalog holds a text as bytes unless it is ASCII, since a name need not be UTF-8."""

_AS_JSON = b"\0"
_encode = msgspec.msgpack.Encoder().encode
_entry = msgspec.msgpack.Decoder(Entry).decode
_evidence = msgspec.msgpack.Decoder(Evidence).decode


def pack(value: Entry | Evidence) -> bytes:
    try:
        return _encode(value)
    except (UnicodeEncodeError, OverflowError):
        # MessagePack holds neither names that are not UTF-8 nor absurdly large numbers.
        return _AS_JSON + json.dumps(msgspec.to_builtins(value)).encode()


def unpack_entry(blob: bytes) -> Entry:
    # MessagePack never begins a struct with a zero byte, so that marks JSON.
    return _entry(blob) if blob[0] else msgspec.convert(json.loads(blob[1:]), Entry)


def unpack_evidence(blob: bytes) -> Evidence:
    return _evidence(blob) if blob[0] else msgspec.convert(json.loads(blob[1:]), Evidence)


def to_column(text: str) -> Column:
    return text if text.isascii() else text.encode("utf-8", "surrogatepass")


def from_column(value: Column) -> str:
    return value if isinstance(value, str) else value.decode("utf-8", "surrogatepass")
