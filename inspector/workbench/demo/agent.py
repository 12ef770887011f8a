"""A small backup verifier with the bug that this tool exists for."""

from __future__ import annotations

import hashlib
import json
import os
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

from inspector.model.typed_times import iso_utc


class NaiveAgent:
    def __init__(self, index: str, base_url: str) -> None:
        self._index, self._base_url = index, base_url
        self._opener = build_opener(ProxyHandler({}))

    def verify(self, key: str, now: float) -> None:
        """Download an object, and cache its checksum."""
        url, hasher, size = self._base_url + quote(key), hashlib.sha256(), 0
        with self._opener.open(url, timeout=10) as response:
            # The bug: a body that is cut off ends like any other, and nobody compares the length.
            while chunk := response.read(65536):
                hasher.update(chunk)
                size += len(chunk)
        record = {"sha256": hasher.hexdigest(), "size": size, "url": url}
        self._save(key, record | {"cached_at": iso_utc(now), "agent": "verify-7"})

    def _save(self, key: str, record: dict[str, object]) -> None:
        try:
            with open(self._index) as file:
                cache = json.load(file)
        except FileNotFoundError:
            cache = {"version": 1, "files": {}}
        cache["files"][key] = record
        with open(f"{self._index}.new", "w") as file:
            file.write(json.dumps(cache, indent=2) + "\n")
        os.replace(f"{self._index}.new", self._index)
