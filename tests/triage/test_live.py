"""The watcher, on real files."""

import errno
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import contextmanager

import pytest

from inspector.model.query import Query
from inspector.triage.catalog.writer import Catalog
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings
from tests.support.cli import PROGRAM, until
from tests.support.scenes import flipped, payload, put, put_json, sha256


def stage(folder, names="ab"):
    put_json(folder / "index.new", {k: sha256(put(folder / k, payload(k))) for k in names})
    os.replace(folder / "index.new", folder / "index.json")


@contextmanager
def watching(path, **settings):
    with Workbench(Settings(str(path), **settings)) as bench:
        live = bench.go_live()
        until(lambda: bench.is_checked)
        yield bench, live


def shows(bench, **verdicts):
    until(lambda: {row.key: row.verdict for row in bench.rows(bench.select(Query()))} == verdicts)
    bench.guarded(lambda: None)  # the feed is told a moment after the catalog, in the same turn


@pytest.fixture(params=["LIVE", "POLLING"])
def mode(request, monkeypatch):
    def exhausted(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    if request.param == "POLLING":
        monkeypatch.setattr("watchdog.observers.api.BaseObserver.schedule", exhausted)
    return request.param


def test_it_follows_files_and_records_and_says_how(tmp_path, mode):
    stage(tmp_path)
    with watching(tmp_path / "index.json") as (bench, live):
        assert live.mode == mode
        numbers = list(bench.select(Query(words=("b",))))

        put(tmp_path / "a", flipped(payload("a")))
        shows(bench, a="mismatch", b="ok")
        stage(tmp_path, "bc")
        shows(bench, b="ok", c="ok")

        assert list(bench.select(Query(words=("b",)))) == numbers
        told = [(change.what, change.key, change.after) for change in live.feed.drain()]
        assert told[0] == ("rewritten", "a", "mismatch")
        assert {("removed", "a", None), ("added", "c", "ok")} <= set(told)


def test_it_says_when_the_store_is_gone_and_hears_it_when_it_is_back(tmp_path, mode):
    stage(tmp_path / "store")
    with watching(tmp_path / "store/index.json") as (bench, live):
        shutil.rmtree(tmp_path / "store")
        until(lambda: live.mode == "NOT WATCHING")
        assert "does not exist" in live.reason

        stage(tmp_path / "store", "ac")
        shows(bench, a="ok", c="ok")
        until(lambda: live.mode == mode)
        put(tmp_path / "store/c", b"bad")
        shows(bench, a="ok", c="mismatch")


def test_an_object_at_a_folder_origin_is_watched_too(tmp_path):
    put_json(tmp_path / "agent/i.json", {"a": sha256(put(tmp_path / "backups/a", payload("a")))})
    with watching(tmp_path / "agent/i.json", origin=str(tmp_path / "backups")) as (bench, _):
        put(tmp_path / "backups/a", flipped(payload("a")))
        shows(bench, a="mismatch")


def test_an_entry_leaves_flight_when_its_writer_closes_it(tmp_path):
    stage(tmp_path)
    with watching(tmp_path / "index.json") as (bench, live):
        with open(tmp_path / "a", "r+b") as file:
            writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
        writer.stdin.write(payload("a")[:100])
        writer.stdin.flush()
        shows(bench, a="in-flight", b="ok")
        writer.communicate()
        shows(bench, a="ok", b="ok")

        assert {change.after for change in live.feed.drain()} == {"in-flight", "ok"}


def test_earlier_results_show_at_once_and_are_checked_again(tmp_path):
    stage(tmp_path)
    settings = Settings(str(tmp_path / "index.json"))
    with Workbench(settings) as bench:
        bench.check()
    put(tmp_path / "a", flipped(payload("a")))

    with Workbench(settings, reuse=True) as bench:
        assert bench.summary().counts == {"ok": 2}
        bench.go_live()
        shows(bench, a="mismatch", b="ok")


@pytest.mark.parametrize("offset", [0, 20_000], ids=["header", "pages"])
def test_a_damaged_catalog_is_made_anew(tmp_path, cli, state, offset):
    stage(tmp_path)
    cli("check", "index.json")
    (catalog,) = state.rglob("catalog.db")
    with open(catalog, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 40_000)

    assert cli.verdicts("index.json", "--changed-only") == {"a": "ok", "b": "ok"}


def test_check_works_while_a_console_has_the_catalog(tmp_path, cli):
    stage(tmp_path)
    with watching(tmp_path / "index.json") as (bench, _):
        assert cli.verdicts("index.json") == {"a": "ok", "b": "ok"}
        shows(bench, a="ok", b="ok")


def test_watch_prints_a_line_for_each_change_of_verdict(tmp_path):
    stage(tmp_path)
    command = [*PROGRAM, "watch", tmp_path / "index.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        try:
            assert watch.stderr.readline().startswith(b"LIVE")
            put(tmp_path / "b", b"bad")
            line = json.loads(watch.stdout.readline())
        finally:
            watch.send_signal(signal.SIGTERM)

    assert (line["key"], line["previous"], line["verdict"]) == ("b", "ok", "mismatch")
    assert watch.returncode == 0


def test_a_check_ends_though_the_owner_keeps_adding_faults(tmp_path, cli):
    def line(name):
        return json.dumps({"path": name, "sha256": sha256(payload("a"))}) + "\n"

    put(tmp_path / "a", payload("a"))
    put(tmp_path / "log.jsonl", line("a") + line("absent"))
    stop = threading.Event()

    def owner():
        for number in itertools.takewhile(lambda _: not stop.wait(0.02), itertools.count()):
            with open(tmp_path / "log.jsonl", "a") as log:
                log.write(line(f"absent-{number}"))

    threading.Thread(target=owner, daemon=True).start()
    try:
        assert cli.verdicts("log.jsonl", exits=1)["absent"] == "missing"
    finally:
        stop.set()


def test_a_repair_is_reported_though_the_catalog_then_finds_the_disk_full(
    tmp_path, cli, monkeypatch
):
    put(tmp_path / "backups/a", payload("a"))
    put_json(tmp_path / "agent/i.json", {"a": sha256(payload("a")[:4096])})
    real = Catalog.begin_reading

    def on_a_full_disk(catalog):
        if not catalog.in_memory:
            full = sqlite3.OperationalError("database or disk is full")
            full.sqlite_errorname = "SQLITE_FULL"
            raise full
        real(catalog)

    monkeypatch.setattr(Catalog, "begin_reading", on_a_full_disk)

    ran = cli("repair", "agent/i.json", "--origin", "backups", "--yes")

    assert ". 1 ok" in ran.out
    assert "To undo" in ran.out
