"""`fetch`: a download through the verified cache, for scripts."""

from __future__ import annotations

import json
import os
import sys

import click

from inspector.cache import Cached, TransferError, VerifiedCache
from inspector.cache.cached import require_replaceable
from inspector.cache.download import Download
from inspector.cache.names import expected_digest, require_text
from inspector.cli.output import remark
from inspector.model.errors import UsageError

_FAILED = 1


@click.command()
@click.argument("path", type=click.Path(readable=False))
@click.argument("url")
@click.option("--expect", metavar="ALGO:HEX", help="The hash that the object must have.")
@click.option("--output", "target", metavar="FILE", help="Also put a checked copy there.")
@click.option("--checksum-only", is_flag=True, help="Keep and print the hash, not the bytes.")
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json adds the evidence.",
)
def fetch(
    path: str, url: str, expect: str | None, target: str | None, checksum_only: bool, output: str
) -> int:
    """Download URL through the verified cache at PATH.

    Prints the path of the verified file. PATH is made if need be. Exits 1 if the download fails or
    is wrong; then nothing is stored.
    """
    # Wrong usage must not leave a new cache behind.
    Download(require_text(url, "URL"), expected_digest(expect))
    if target is not None:
        _require_usable(target, path, checksum_only)
    try:
        cached = VerifiedCache(path, checksums_only=checksum_only).fetch(url, expect)
        if target is not None:
            cached.copy_to(target)
    except TransferError as error:
        for line in filter(None, (f"cache-inspector: {error.message}", error.hint)):
            remark(line)
        return _FAILED
    file = os.path.abspath(target or cached.path) if cached.path else None
    if output == "json":
        print(json.dumps(_document(cached, file)))
    else:
        sys.stdout.buffer.write(os.fsencode(file or cached.digest) + b"\n")
    return 0


def _require_usable(target: str, path: str, checksum_only: bool) -> None:
    if checksum_only:
        raise UsageError("--checksum-only keeps no bytes for --output.", hint="Leave one out.")
    if (os.path.realpath(target) + "/").startswith(os.path.realpath(path) + "/"):
        raise UsageError("--output lies inside the cache.", hint="Name a file outside it.")
    require_replaceable(target or ".")


def _document(cached: Cached, file: str | None) -> dict[str, object]:
    return {"schema": 1, "path": file, "hit": cached.hit, "digest": cached.digest} | {
        name: value for name, value in cached.record._asdict().items() if name != "seal"
    }
