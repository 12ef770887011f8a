"""The files in which Maven notes where a download came from, and which downloads failed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from inspector.model.window import Span
from inspector.stores.common.records import text_or_empty

SIDECARS = (".sha512", ".sha256", ".sha1", ".md5")
TRACKING = ("_remote.repositories", "_maven.repositories")
ATTEMPTS = (".lastUpdated", "resolver-status.properties")
BOOKKEEPING = (*TRACKING, *ATTEMPTS, "lastUpdated.properties", ".lock", "-local.xml")
METADATA = "maven-metadata"


def repositories_by_file(folder: str) -> dict[str, list[str]]:
    """For each file, the ids of the repositories that it came from. The empty id is local."""
    found: dict[str, list[str]] = {}
    text = text_or_empty(f"{folder}/{TRACKING[0]}") or text_or_empty(f"{folder}/{TRACKING[1]}")
    for name, repository in re.findall(r"(?m)^([^#\n][^>\n]*)>(.*)=\r?$", text):
        found.setdefault(name.replace("\\", ""), []).append(repository)
    return found


def failed_transfers(path: str) -> Iterator[Span]:
    """An empty error means only that a repository does not have the file."""
    text = text_or_empty(path)
    failed = re.findall(r"(?m)^(.*)\.error=[^\r\n]", text)
    for attempt, milliseconds in re.findall(r"(?m)^(.*)\.lastUpdated=(\d{12,13})\r?$", text):
        if any(each in attempt for each in failed):
            name = os.path.basename(path).removesuffix(".lastUpdated")
            what = "metadata" if name in ATTEMPTS else name
            moment = int(milliseconds) / 1000
            yield Span(moment, moment, f"Maven failed to download {what}")
