"""Manifests in every spelling, read and edited."""

import base64
import hashlib

from inspector.stores.manifest import ManifestStore
from tests.fuzz.editing import read_and_edit

_SPELLINGS = [
    ("", "{hex}  {name}\n"),
    ("# MD5 checksums\r\n", "{hex} *{name}\r\n"),
    ("", "\\{hex}  {name}\\n\n"),
    ("", "{hex}  {name}\0"),
    ("", "MD5 ({name}) = {hex}\n"),
    ("", "{name} md5:{hex} https://host/a\n"),
    ("", "{name},md5={b64},12\n"),
    ("; 12  02:14.00 2026-03-01 a.tar\n", "{name} {hex:.8}\n"),
    ("%%%% HASHDEEP-1.0\n%%%% size,md5,filename\n## Invoked from: /a\n", "12,{hex},{name}\n"),
    ("", "MD5 hash of {name}:\r\n{hex}\r\nCertUtil: -hashfile command completed successfully.\r\n"),
    ("Algorithm  Hash  Path\n---------  ----  ----\n", "MD5        {hex}  C:\\a\\{name}\n"),
    ("", "Algorithm : MD5\nHash      : {hex}\nPath      : {name}\n\n"),
    ('"Algorithm","Hash","Path"\n', '"MD5","{hex}","{name}"\n'),
    ("", "{name}: {spaced}\n"),
    ("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n", "{hex}  {name}\n"),
]


def seeds():
    texts = [head + _line(line, "a.tar") + _line(line, "db/é c.sql") for head, line in _SPELLINGS]
    return [text.encode() for text in texts] + [texts[1].encode("utf-16")]


def _line(spelling, name):
    raw = hashlib.md5(name.encode()).digest()
    b64 = base64.urlsafe_b64encode(raw).decode().rstrip("=")
    return spelling.format(name=name, hex=raw.hex(), b64=b64, spaced=raw.hex(" ").upper())


def exercise(data, scratch):
    read_and_edit(ManifestStore, scratch / "SUMS", data)
