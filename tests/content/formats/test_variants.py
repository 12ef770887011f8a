"""Odd but healthy files, and the faults peculiar to one format."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest

from inspector.content.formats import base, inspect_format
from tests.content.formats.samples import COMPRESSORS, MAKERS, NOISE, answer, look, tar_of, zip_of

every_compressor = pytest.mark.parametrize("ending", COMPRESSORS)
both_depths = pytest.mark.parametrize("deep", [False, True])
ZIP = zip_of({"a": NOISE, "b": b"b"})


@every_compressor
def test_several_streams_and_padding_are_healthy(ending):
    one, name = COMPRESSORS[ending](NOISE), f"a.{ending}"
    assert answer(one + one, name) == answer(one + bytes(40), name) == "whole"
    for deep in (False, True):
        assert answer(one + one + bytes(10_240), name, deep) in ("whole", None)
        for cut in range(1, len(one), 7):
            assert answer(one + one[:cut], name, deep) in ("truncated", None)


@every_compressor
def test_data_after_the_stream_is_a_fault_only_under_the_formats_name(ending):
    data = COMPRESSORS[ending](NOISE) + b"signature" * 50
    assert answer(data, f"a.{ending}") == "overlong"
    assert answer(data, f"a.{ending}", deep=False) == (None if ending == "gz" else "overlong")
    assert answer(data, "initrd.img") is answer(data, "initrd.img", deep=False) is None


@every_compressor
def test_a_cut_tar_inside_a_whole_stream_is_found(ending):
    archive = tar_of({"a": NOISE * 900, "b": NOISE})
    assert answer(COMPRESSORS[ending](archive), f"a.tar.{ending}") == "whole"
    shape = look(COMPRESSORS[ending](archive[:600_000]), f"a.tar.{ending}")
    assert (shape.cause, "tar archive" in shape.reason) == ("truncated", True)


@pytest.mark.slow
@every_compressor
def test_decompression_holds_little_in_memory(ending):
    options = {"preset": 0} if ending == "xz" else {}
    data = COMPRESSORS[ending](bytes(4 << 20), **options) * 5 + COMPRESSORS[ending](b"x", **options)
    tracemalloc.start()
    try:
        assert answer(data, f"a.{ending}") == "whole"
        assert tracemalloc.get_traced_memory()[1] < 3 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.gz", "a.zst", "a.zip", "a.tar", "a.png", "a.safetensors"])
def test_a_cheap_check_reads_little(name):
    class Counting(io.BytesIO):
        total = 0

        def read(self, length=-1):
            data = super().read(length)
            self.total += len(data)
            return data

    data = MAKERS[name](NOISE * 4000)
    stream = Counting(data)
    inspect_format(stream, name, len(data), decompress=False)
    assert stream.total < 64_000


@both_depths
@pytest.mark.parametrize(
    ("data", "due"),
    [
        (b"#!/bin/sh\nexit\n" + ZIP, "whole"),
        (ZIP + bytes(9000), "whole"),
        (zip_of({}), "whole"),
        (zip_of({"a": NOISE}, zipfile.ZIP_BZIP2), "whole"),
        (zip_of({"a": NOISE}, zipfile.ZIP_LZMA), "whole"),
        (zip_of({"a": NOISE}, comment=b"PK\5\6" + b"x" * 60_000), "whole"),
        (ZIP + b"\n", None),
        (zip_of({"other": b"x"}) + ZIP, None),
        (b"#!/bin/sh\n" + zip_of({"lib.jar": ZIP})[: 37 + len(ZIP)], None),
        (ZIP[:400] + ZIP, "overlong"),
        (ZIP[:100] + ZIP[200:], "altered"),
    ],
    ids=range(11),
)
def test_zips_as_they_occur(data, due, deep):
    assert answer(data, "a.jar", deep) == due


@both_depths
@pytest.mark.parametrize(
    ("command", "due"),
    [
        ("zip -q -fz out.zip in", "whole"),
        ("zip -q -P secret out.zip in", "whole"),
        ("zip -q - - < in | cat > out.zip", "whole"),
        ("zip -q -0 -s 64k out.zip in", None),
        ("zstd -q --long=27 < in > out.zst", "whole"),
        ("pzstd -q in -o out.zst", "whole"),
        ("xz -T2 --block-size=9000 < in > out.xz", "whole"),
        ("bzip2 -1 < in > out.bz2", "whole"),
        ("tar --format=v7 -cf out.tar in", "whole"),
        ("tar --format=gnu -Scf out.tar holes in", "whole"),
        ("tar --format=posix -Scf out.tar holes in", "whole"),
        ("tar -b 200 -cf out.tar in", None),
        ("ar rc out.a in", "whole"),
    ],
)
def test_what_real_tools_write_is_no_alarm(tmp_path, command, due, deep):
    if not shutil.which(tool := command.split()[0]):
        pytest.skip(f"{tool} is not installed")
    (tmp_path / "in").write_bytes(NOISE * 200)
    with (tmp_path / "holes").open("wb") as sparse:
        for place in range(40):
            sparse.seek(place << 16)
            sparse.write(b"x")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert {answer(path.read_bytes(), path.name, deep) for path in tmp_path.glob("out.*")} == {due}


def test_tars_as_they_occur():
    archive = tar_of({"BZh91AY&SY": NOISE, "b": NOISE}, tarfile.GNU_FORMAT)
    assert answer(archive, "a.tar") == "whole"
    assert answer(archive[:3072], "a.tar") is None, "some writers leave out the end mark"
    assert answer(gzip.compress(archive[:3072]), "a.apk") == "whole"
    assert answer(archive, "decompressed.tar.gz") == "whole"
    assert answer(archive[:1540] + b"!" + archive[1541:], "a.tar") == "altered"
    assert answer(tar_of({}), "a.tar") is None


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ('{"a": [1, NaN, -1e5]}\r\n', "whole"),
        ('{"a": "\\\\"}', "whole"),
        ('{"a": "\\"}', "truncated"),
        ('{"a": {"b": 1}', "truncated"),
        ('{"a": 1}\n{"a": 2}\n', None),
        ('{"a": 1}\n{"a', "truncated"),
        ('{"a": 1} "b}', None),
        ('{\n// don\'t "{\n"a": 1,\n}', None),
        ("{{ template }", None),
        ("12", None),
        (" \n", None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("chunk", [1, 3, 4096])
def test_json_as_people_save_it(text, due, encoding, chunk, monkeypatch):
    monkeypatch.setattr(base, "CHUNK", chunk)
    assert answer(text.encode(encoding), "a.json") == due


def test_json_is_only_blamed_under_its_own_name():
    assert answer(b'{"a": [', "9f86d081") is answer(b'{"a": [', "notes.txt") is None
    assert answer(b'{"a": 1}\n', "a.jsonl") is None


def test_large_json_waits_for_the_deep_check():
    data = json.dumps([{"n": "x" * 99}] * 20_000).encode()
    assert answer(data, "a.json", deep=False) is None
    assert (answer(data, "a.json"), answer(data[:-1], "a.json")) == ("whole", "truncated")


def test_a_database_whose_pages_may_be_in_its_log_is_no_alarm():
    data = bytearray(MAKERS["a.sqlite"](NOISE))
    data[18:20] = b"\2\2"
    assert answer(bytes(data[:512]), "a.db") is None
    assert answer(bytes(data[:700]), "a.db") == "truncated"
