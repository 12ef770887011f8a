"""Small whole files of every format, made by a real writer wherever one is at hand."""

import bz2
import gzip
import io
import json
import lzma
import random
import sqlite3
import struct
import sys
import tarfile
import zipfile
import zlib
from contextlib import closing

from inspector.content.formats import inspect_format

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NOISE = random.Random(0).randbytes(700)
COMPRESSORS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zst": zstd.compress}


def look(data, name, deep=True):
    return inspect_format(io.BytesIO(data), name, len(data), decompress=deep)


def answer(data, name, deep=True):
    """ "whole", a cause, or None."""
    shape = look(data, name, deep)
    return shape and (shape.cause or "whole")


def zip_of(members, method=zipfile.ZIP_STORED, comment=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.comment = comment
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def tar_of(members, style=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=style) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def deb_of(data):
    members = {b"debian-binary": b"2.0\n", b"control.tar.gz": gzip.compress(b"x", mtime=0)}
    return b"!<arch>\n" + b"".join(
        b"%-48b%-10d`\n%b" % (name, len(body), body) + b"\n" * (len(body) % 2)
        for name, body in (members | {b"data.tar.xz": lzma.compress(data)}).items()
    )


def safetensors_of(data):
    tensor = {"dtype": "U8", "shape": [len(data)], "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "w": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + data


def gguf_of(data):
    def text(value):
        return struct.pack("<Q", len(value)) + value

    header = b"GGUF" + struct.pack("<LQQ", 3, 1, 1)
    header += text(b"tokens") + struct.pack("<LLQ", 9, 8, 2) + text(b"a") + text(b"bc")
    header += text(b"w") + struct.pack("<LQLQ", 1, len(data), 24, 0)
    return header + bytes(-len(header) % 32) + data + bytes(-len(data) % 32)


def parquet_of(data):
    footer = b"\x15\x02\x19\x1c\x48\x06schema\x00\x16\x00\x19\x0c\x00"
    return b"PAR1\x15\x00\x15" + data + footer + struct.pack("<L", len(footer)) + b"PAR1"


def png_of(data):
    header = b"IHDR" + struct.pack(">LL5B", len(data), 1, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">L", len(chunk) - 4) + chunk + struct.pack(">L", zlib.crc32(chunk))
        for chunk in (header, b"IDAT" + zlib.compress(b"\0" + data, 0), b"IEND")
    )


def pdf_of(data):
    body = b"%%PDF-1.4\n1 0 obj\n<</Length %d>>\nstream\n%b\nendstream\nendobj\n" % (
        len(data),
        data,
    )
    return body + b"xref\n0 1\n0000000000 65535 f \ntrailer\n<<>>\nstartxref\n%d\n%%%%EOF" % len(
        body
    )


def sqlite_of(data):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("pragma page_size = 512; create table t (x)")
        database.execute("insert into t values (?)", (data,))
        database.commit()
        return database.serialize()


def seven_zip_of(data):
    directory = b"\x01\x00"
    start = struct.pack("<QQL", len(data), len(directory), zlib.crc32(directory))
    return b"7z\xbc\xaf'\x1c\0\4" + struct.pack("<L", zlib.crc32(start)) + start + data + directory


MAKERS = {f"a.{ending}": compress for ending, compress in COMPRESSORS.items()} | {
    "a.zip": lambda data: zip_of({"inner": data, "b": b"b"}, comment=b"note"),
    "a.whl": lambda data: zip_of({"inner": data, "empty": b""}, zipfile.ZIP_DEFLATED),
    "a.tar": lambda data: tar_of({"long" * 30: data, "b": b"b"}),
    "a.deb": deb_of,
    "a.safetensors": safetensors_of,
    "a.gguf": gguf_of,
    "a.parquet": parquet_of,
    "a.png": png_of,
    "a.pdf": pdf_of,
    "a.sqlite": sqlite_of,
    "a.7z": seven_zip_of,
    "a.json": lambda data: json.dumps([{"a": {}}, '}]"\\', data.decode("latin-1")]).encode(),
}
