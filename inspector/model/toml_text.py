"""Parses TOML as people save it, and within limits that Python's own reader lacks."""

from __future__ import annotations

import re
from typing import Any

DEEPEST = 100
# The reader's memory grows with the square of the number of parts in a dotted key.
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}"""


def parse_toml(text: str) -> dict[str, Any]:
    """Raises `ValueError`, and `RecursionError` where it is nested too deeply."""
    import tomllib

    if re.search(_LONG_KEY, text):
        raise RecursionError
    return tomllib.loads(re.sub(r"\r+\n?", "\n", text.rstrip("\x1a\0")))
