"""The ways that only large stores take: streaming, worker processes, the plain short cut."""

import gzip
import json
import os
import signal

import psutil
import pytest
from msgspec.structs import replace

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Trait
from inspector.model.query import Query
from inspector.triage.catalog.codec import unpack_evidence
from inspector.triage.catalog.columns import Result, result_of
from inspector.triage.evidence.gather import examine
from inspector.triage.job import RECORDED, Heartbeat, Job
from inspector.triage.workers.fast_path import check_plainly
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings
from tests.support.scenes import LATER, LONG_AGO, payload, put, sha256

A = payload("a")


@pytest.mark.parametrize(
    "traits",
    [
        0,
        Trait.GIVEN,
        Trait.ADDRESSED,
        Trait.DOWNLOAD,
        Trait.DOWNLOAD | Trait.GIVEN,
        Trait.DOWNLOAD | Trait.SIZE_GIVEN,
    ],
)
@pytest.mark.parametrize("key", ["a", "a.gz", "a.json"])
@pytest.mark.parametrize("algorithm", ["sha256", ""])
@pytest.mark.parametrize("written_at", [None, LATER])
def test_the_plain_way_gives_what_the_whole_way_gives(tmp_path, traits, key, algorithm, written_at):
    path = str(tmp_path / "é")
    held = put(path, {"a": A, "a.gz": gzip.compress(A), "a.json": b'{"a": 1}'}[key])
    entry = Entry("a", key, Digest(algorithm, sha256(held)), path, traits, size=len(held))
    entry, job = replace(entry, written_at=written_at), Job(algorithms={(RECORDED, 64): "sha256"})

    plain = Result._make(check_plainly(7, entry, job, Heartbeat()))
    evidence = replace(examine(entry, job, Heartbeat()), at=plain.checked_at)

    assert plain == result_of(7, entry, evidence)
    assert unpack_evidence(plain.evidence) == evidence


@pytest.mark.parametrize(
    ("held", "traits", "job"),
    [
        (A + b"x", 0, Job()),
        (A[:-1], 0, Job()),
        (A, 0, Job(windows=((LONG_AGO - 1, LONG_AGO + 1),))),
    ],
    ids=["longer", "shorter", "in a window"],
)
def test_the_plain_way_leaves_every_doubt_to_the_whole_way(tmp_path, held, traits, job):
    put(tmp_path / "a", held)
    entry = Entry("a", "a", Digest("sha256", sha256(A)), str(tmp_path / "a"), traits)

    assert check_plainly(1, entry, job, Heartbeat()) is None


@pytest.mark.parametrize(
    "held", [gzip.compress(A, mtime=0)[:-9], b"", b"<html><title>502 Bad Gateway"]
)
def test_the_plain_way_passes_no_broken_download_that_has_its_own_hash(tmp_path, held):
    recorded = Digest("sha256", sha256(put(tmp_path / "a", held)))
    entry = Entry("a", "a.gz", recorded, str(tmp_path / "a"), Trait.DOWNLOAD)

    assert check_plainly(1, entry, Job(), Heartbeat()) is None


@pytest.fixture
def log(tmp_path, monkeypatch):
    """600 entries, in a log that lists each wrongly first. They count as many."""
    for module in ("triage.checker", "workbench.opening"):
        monkeypatch.setattr(f"inspector.{module}.WORTH_PROCESSES", 100)
    monkeypatch.setattr("inspector.triage.loader._BATCH", 50)
    monkeypatch.setattr("inspector.triage.checker._READ_AHEAD", 60)
    right = {f"f{n}.bin": sha256(put(tmp_path / f"f{n}.bin", f"file {n}")) for n in range(600)}
    lines = [(name, sha256(b"old")) for name in list(right)[::7]] + list(right.items())
    put(
        tmp_path / "log.jsonl",
        "".join(json.dumps({"path": k, "sha256": v}) + "\n" for k, v in lines),
    )
    for number in range(0, 600, 50):
        put(tmp_path / f"f{number}.bin", "rotten")
    return str(tmp_path / "log.jsonl")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("report", [None, lambda _: None], ids=["piped", "with progress"])
def test_streaming_loses_and_confuses_nothing(log, jobs, report):
    with Workbench(Settings(log, jobs=jobs)) as bench:
        bench.check(report)

        assert bench.summary().counts == {"mismatch": 12, "ok": 588}


def test_a_killed_worker_loses_nothing(log, monkeypatch):
    others, killed = set(psutil.Process().children()), []
    with Workbench(Settings(log, jobs=2)) as bench:

        def recorded(_):
            ours = [p for p in psutil.Process().children() if p not in others and not killed]
            for worker in [p for p in ours if "resource_tracker" not in str(p.cmdline())][:1]:
                killed.append(worker)
                os.kill(worker.pid, signal.SIGKILL)

        monkeypatch.setattr(bench.checker.listener, "recorded", recorded)
        bench.check()

        assert killed
        assert bench.summary().counts == {"mismatch": 12, "ok": 588}


def test_a_swap_is_named_though_the_other_entry_is_still_being_read(tmp_path):
    slow = put(tmp_path / "slow", payload("slow", 300_000))
    put(tmp_path / "a", A)
    put(tmp_path / "SHA256SUMS", f"{sha256(slow)}  a\n{sha256(A)}  slow\n", LATER)

    with Workbench(Settings(str(tmp_path), jobs=1, limit_rate=600_000)) as bench:
        bench.check()

        assert [row.finding.cause for row in bench.rows([1, 2])] == ["swapped", "swapped"]


def test_a_log_shows_rows_before_it_is_read_ahead_and_takes_back_the_deleted(tmp_path, monkeypatch):
    def line(name, text):
        return {"path": name, "sha256": sha256(put(tmp_path / name, text))}

    lines = [line(f"f{n}", "old") for n in range(300)]
    lines += [line("f1", "new"), {"path": "f2", "op": "delete"}]
    put(tmp_path / "log.jsonl", "".join(json.dumps(each) + "\n" for each in lines))
    with Workbench(Settings(str(tmp_path / "log.jsonl"))) as bench:
        entries, early = bench.store.entries, {}

        def numbers():
            return {row.key: row.number for row in bench.rows(bench.select(Query()))}

        monkeypatch.setattr(bench.store, "entries", lambda: early.update(numbers()) or entries())
        bench.load()

        assert {"f0", "f1", "f2"} <= early.keys()
        assert numbers().keys() == {f"f{n}" for n in range(300)} - {"f2"}
        assert numbers()["f0"] == early["f0"]
        bench.check()
        assert bench.summary().counts == {"ok": 299}
