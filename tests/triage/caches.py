"""Small caches for the tests of verdicts."""

import io
import zipfile

from tests.support.scenes import (
    INCIDENT,
    LATER,
    payload,
    put,
    put_json,
    sha256,
)

GOOD = payload("good", 300_000)
PAGE = b"<!DOCTYPE html><html><title>502 Bad Gateway</title></html>"
AGENT = ("agent/cache.json", "--origin", "backups")
COPY = ("copy/SHA256SUMS", "--origin", "mirror")


def found(entry):
    return entry["verdict"], entry["cause"]


def manifest(**files):
    put("copy/SHA256SUMS", "".join(f"{sha256(v)}  {k}\n" for k, v in files.items()), LATER)


def download_cache(name, data, **more):
    put(f"cache/{name}", data, INCIDENT)
    put_json("cache/index.json", [{"path": name, "sha256": sha256(data), **more}])


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("data", data)
    return archive.getvalue()
