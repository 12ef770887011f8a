"""Turns SQLite rows into JSON text and back without loss, for locators and records."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping

Value = int | float | str | bytes | None

_ENCODER = json.JSONEncoder(default=lambda blob: {"base64": base64.b64encode(blob).decode()})


def encode_row(row: Mapping[str, Value]) -> str:
    return _ENCODER.encode(dict(row))


def decode_row(text: str) -> dict[str, Value]:
    return {
        name: base64.b64decode(value["base64"]) if isinstance(value, dict) else value
        for name, value in json.loads(text).items()
    }


def quote_name(name: str) -> str:
    """A table's or column's name, safe to put in SQL."""
    return '"' + name.replace('"', '""') + '"'
