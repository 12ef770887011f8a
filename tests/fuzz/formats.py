"""The format checks. The first byte of an input chooses the file's name."""

import bz2
import gzip
import io
import json
import lzma
import sqlite3
import struct
import tarfile
import zipfile
import zlib
from contextlib import closing

from inspector.content.formats import inspect_format
from inspector.content.formats.error_pages import error_page

_ENDINGS = [
    "", ".zip", ".tar", ".gz", ".xz", ".bz2", ".zst", ".deb", ".7z", ".safetensors", ".gguf",
    ".db", ".parquet", ".png", ".pdf", ".pom", ".json", ".jsonl", ".bin",
]  # fmt: skip
_TEXT = b"some text, " * 9


def seeds():
    tar, tensors = _tar(), json.dumps({"w": {"dtype": "U8", "data_offsets": [0, 4]}}).encode()
    start = struct.pack("<QQI", 0, 2, zlib.crc32(b"\1\0"))
    gguf = struct.pack("<IQQQ1sIIQ1sIQIQ", 3, 1, 1, 1, b"k", 4, 32, 1, b"w", 1, 8, 0, 0)
    samples = {
        ".zip": _zip(),
        ".tar": tar,
        ".gz": gzip.compress(tar, mtime=0),
        ".xz": lzma.compress(_TEXT, preset=0),
        ".bz2": bz2.compress(_TEXT, 1),
        ".zst": b"\x28\xb5\x2f\xfd\x20\x04\x21\0\0text",
        ".deb": b"!<arch>\n"
        + _ar_member("debian-binary", b"2.0\n")
        + _ar_member("data.tar.gz", gzip.compress(tar, mtime=0)),
        ".7z": b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(start)) + start + b"\1\0",
        ".safetensors": struct.pack("<Q", len(tensors)) + tensors + b"data",
        ".gguf": (b"GGUF" + gguf).ljust(96, b"\0") + b"w" * 32,
        ".db": _database(),
        ".parquet": b"PAR1data\x15\2\x19\0\4\0\0\0PAR1",
        ".png": b"\x89PNG\r\n\x1a\n" + b"".join(map(_png_chunk, (b"IHDR", b"IDAT", b"IEND"))),
        ".pdf": b"%PDF-1.4\nxref\n0 1\ntrailer\n<<>>\nstartxref\n9\n%%EOF\n",
        ".pom": b'<?xml version="1.0"?><!-- c --><!DOCTYPE p [<!ENTITY a "b">]><p a="1"><q/></p>',
        ".json": b'{"error": {"code": 403, "message": "a \\" b"}, "list": [1, [2]]} // c',
        ".jsonl": b'{"a": 1}\n{"a": 2}\n',
        ".bin": b"<!DOCTYPE html><html><head><title>502 Bad Gateway</title></head></html>",
        "": b"<Error><Code>AccessDenied</Code><Message>No</Message></Error>",
    }
    return [bytes([_ENDINGS.index(ending)]) + content for ending, content in samples.items()]


def _tar():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("é")
        member.size = len(_TEXT)
        archive.addfile(member, io.BytesIO(_TEXT))
    return file.getvalue()[:3072]


def _zip():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for method in (0, 8, 12, 14):
            archive.writestr(zipfile.ZipInfo(f"é{method}"), _TEXT, method)
        with archive.open("large", "w", force_zip64=True) as member:
            member.write(_TEXT)
    return file.getvalue()


def _database():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("pragma page_size = 512; create table t (a)")
        return db.serialize()


def _ar_member(name, content):
    return f"{name:48}{len(content):<10}`\n".encode() + content + b"\n" * (len(content) % 2)


def _png_chunk(kind):
    body = kind + bytes(0 if kind == b"IEND" else 13)
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def exercise(data, scratch):
    name, content = "file" + _ENDINGS[sum(data[:1]) % len(_ENDINGS)], data[1:]
    error_page(content[:4096], name)
    for deep in (False, True):
        shape = inspect_format(io.BytesIO(content), name, len(content), decompress=deep)
        assert shape is None or shape.reason
