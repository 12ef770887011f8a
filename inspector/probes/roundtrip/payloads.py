"""Makes the probes: tool results of the kinds and sizes that engines and stores get wrong."""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from typing import NamedTuple


class Probe(NamedTuple):
    kind: str
    size: int
    """The size is rough, since a text ends with a whole line."""


def _log(seed: str, size: int, ending: str = "\n", word: str = "request") -> bytes:
    line = f"2026-03-01T02:14:00Z INFO {word} {seed} served in {{:06}} ms{ending}"
    return "".join(map(line.format, range(size // len(line.encode()) + 1))).encode()


def _json(seed: str, size: int) -> bytes:
    rows = [{"id": n, "probe": seed, "status": "ok"} for n in range(size // (len(seed) + 44) + 1)]
    return json.dumps(rows).encode()


_MAKERS: dict[str, Callable[[str, int], bytes]] = {
    "short text": lambda seed, _: seed.encode(),
    "log": _log,
    "CRLF log": lambda seed, size: b"  " + _log(seed, size, " \r\n") + b"\t ",
    "Unicode log": lambda seed, size: _log(seed, size, word="\ufeffe\u0301\u00e9 \u65e5\U0001f9b4"),
    "log with NUL and Latin-1": lambda seed, size: _log(seed, size).replace(b"ms", b"\0\xb5s"),
    "JSON": _json,
    "binary": lambda seed, size: random.Random(seed).randbytes(size),
}

SMALL = (
    Probe("short text", 30),
    Probe("log", 2000),
    Probe("JSON", 4096),
    Probe("CRLF log", 9000),
    Probe("Unicode log", 6000),
    Probe("log with NUL and Latin-1", 6000),
    Probe("binary", 4097),
)
LARGE = (Probe("JSON", 70_000), Probe("log", 1 << 20))
"""These exceed a pipe's buffer, and the usual limits on a child's output."""


def bytes_of(probe: Probe, seed: str) -> bytes:
    """Return other bytes for each seed, so that one probe can never pass for another."""
    return _MAKERS[probe.kind](seed, probe.size)
