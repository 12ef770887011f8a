"""Odd but innocent inputs that once broke a reader, through the real command."""

import gzip
import hashlib
import json
import os
import subprocess

import pytest

from inspector.model.query import parse_filter
from tests.fuzz import manifest
from tests.support.cli import PROGRAM

SUM = hashlib.sha256(b"a").hexdigest()
STARTED = b"2026-03-01T02:14:00Z \x1b[32mdownloading\x1b[0m a.tar\n"


@pytest.fixture
def index(tmp_path):
    (tmp_path / "é.tar").write_text("a")
    (tmp_path / "cache.json").write_text(json.dumps({"é.tar": SUM}))
    return "cache.json"


@pytest.mark.parametrize("store", ["cache.json", "SHA256SUMS"])
def test_an_accented_name_is_found_in_an_ascii_locale(tmp_path, index, store):
    (tmp_path / "SHA256SUMS").write_bytes(f"{SUM}  é.tar\n".encode() * 40)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*PROGRAM, "check", store, "--format", "json"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | locale, capture_output=True)
    assert json.loads(done.stdout)["counts"] == {"ok": 1}


def test_a_size_beyond_any_file_is_a_bound_that_a_database_can_hold():
    assert 1 << 60 < parse_filter("size>" + "9" * 400, now=0, zone=None).smallest < 1 << 63


@pytest.mark.parametrize("hole", [0, 5, 1 << 30])
def test_a_coloured_log_is_read_after_the_hole_that_rotation_left(cli, index, hole):
    with open("agent.log", "wb") as file:
        file.seek(hole)
        file.write(STARTED)
    assert "transfer of a.tar started" in cli("windows", index, "--from-log", "agent.log").out


def test_a_corrupt_gzipped_log_is_refused(cli, tmp_path, index):
    (tmp_path / "log.gz").write_bytes(gzip.compress(STARTED)[:10] + b"\xff" * 40)
    assert "Cannot read log.gz" in cli("windows", index, "--from-log", "log.gz", exits=2).err


def test_a_profile_may_capitalise_its_family_and_leave_a_setting_blank(cli, tmp_path, index):
    (tmp_path / "p.toml").write_bytes('family = "Checksum"\r\nkind = ""\r\n'.encode("utf-16"))
    ran = cli("check", index, "--profile", "p.toml", "--format", "json", exits=3)
    assert ran.json["store"]["family"] == "checksum"


def test_zeros_at_the_end_of_a_nul_separated_manifest_are_damage(cli, tmp_path, index):
    (tmp_path / "SUMS").write_bytes(f"{SUM}  é.tar\0{SUM}  b.t".encode() + bytes(99))
    found = {key: (e["verdict"], e["cause"]) for key, e in cli.check("SUMS", exits=1).items()}
    assert found == {"é.tar": ("ok", None), "SUMS": ("damaged", "zero-filled")}


@pytest.mark.parametrize(
    "content",
    [
        b"e702850ec3dbcd9e7bd6b1b102bbd8b102850ec3dbcd9e7bd6b1b10206b1b10r  db\0",
        b'"Algorithm","Hash","Path"\n"MD5","e7b  02:14.00 2026-03-01 a.tar\na.tar e7bbd8b1\n'
        b'c.sql 35034fbd8b102850ec3dbcd9ea4b283c1c3","a.tar"\n'
        b'"MD5","35034fbb62d9bdc5ce8ef10b47c97923","c.sql"',
    ],
)
def test_no_edit_of_a_manifest_is_made_that_could_not_be_undone(tmp_path, content):
    manifest.exercise(content, tmp_path)
