import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from inspector.cache import VerifiedCache
from inspector.system.libc import born_at
from tests.support.cli import PROGRAM
from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.scenes import INCIDENT, payload, put, put_json, sha256, snapshot

A = payload("a", 200_000)
AGENT = ("agent/cache.json", "--origin", "backups")
NAIVE = Path(__file__).parents[2] / "examples/naive_agent.py"


def audit(cli, *args, exits):
    findings = cli("audit", *args, "--format", "json", exits=exits).json["findings"]
    assert all(finding["fix"] and finding["proof"] for finding in findings)
    return {finding["finding"]: finding["entries"] for finding in findings}


def stage(**records):
    for name in records:
        put(f"backups/{name}", A)
    put_json("agent/cache.json", {k: {"sha256": sha256(A)} | v for k, v in records.items()})


def test_each_finding_names_its_own_entries_and_nothing_is_written(cli, tmp_path):
    stage(cut={"sha256": sha256(A[:4096])}, pinned={"etag": "x"}, proven={"expected_size": len(A)})
    before = snapshot(tmp_path, times=True)

    assert audit(cli, *AGENT, exits=1) == {
        "premature": ["cut"],
        "unpinned": ["cut", "proven"],
        "unproven": ["cut", "pinned"],
    }
    assert snapshot(tmp_path, times=True) == before


def test_the_evidence_outlives_the_repair_and_a_relapse_is_named(cli):
    stage(cut={"sha256": sha256(A[:4096])}, fine={})
    cli("repair", *AGENT, "--yes")
    assert audit(cli, *AGENT, exits=1)["premature"] == ["cut"]

    stage(cut={"sha256": sha256(A[:8192])}, fine={})

    assert audit(cli, *AGENT, exits=1)["relapsed"] == ["cut"]


def test_writers_that_overlap_are_a_risk(cli):
    stage(**{f"f{n}": {"host": f"h{n % 2}", "cached_at": INCIDENT + n} for n in range(6)})

    assert "shared" in audit(cli, *AGENT, exits=0)


def test_an_index_that_is_written_over_is_told_from_one_that_is_replaced(cli):
    stage(a={}, b={})
    text = Path("agent/cache.json").read_text()
    if born_at("agent/cache.json") is None:
        pytest.skip("this filesystem keeps no birth times")
    time.sleep(1.1)
    Path("agent/cache.json").write_text(text)
    assert audit(cli, *AGENT, exits=0)["in-place"] == ["cache.json"]

    Path("agent/new").write_text(text)
    os.replace("agent/new", "agent/cache.json")
    assert "in-place" not in audit(cli, *AGENT, exits=0)

    Path("agent/cache.json").write_text(text[:-30])
    assert "in-place" in audit(cli, *AGENT, exits=1)


def test_the_verified_cache_has_no_finding(cli):
    with ScriptedOrigin({"a": A}) as origin:
        VerifiedCache("c").fetch(origin.url_of("a"))

    assert audit(cli, "c", exits=0) == {}


def test_watching_shows_the_record_against_the_bytes_that_had_arrived(cli):
    with ScriptedOrigin({"first.bin": A, "slow.bin": A}) as origin:
        subprocess.run([sys.executable, NAIVE, "c", origin.url_of("first.bin")], check=True)
        origin.always("slow.bin", Reply(stall_at=65536))
        command = [*PROGRAM, "audit", "c", "--watch", "--format", "json"]
        watch = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        try:
            assert watch.stderr.readline().startswith("Watching")
            with subprocess.Popen([sys.executable, NAIVE, "c", origin.url_of("slow.bin")]):
                written = watch.stderr.readline()
                # The rest arrives, by whatever way.
                with open("c/slow.bin", "ab") as file:
                    file.write(A[65536:])
                shown_up = watch.stderr.readline()
                origin.release()
        finally:
            watch.send_signal(signal.SIGINT)
            printed, _ = watch.communicate()

    assert "slow.bin: The record was written with 64 KiB arrived." in written
    assert "X slow.bin: The record was written when 64 KiB of" in shown_up
    findings = {finding["finding"]: finding for finding in json.loads(printed)["findings"]}
    assert findings["premature"]["entries"] == ["slow.bin"]
    assert "seen to be written over" in findings["in-place"]["proof"]
    assert watch.returncode == 1
