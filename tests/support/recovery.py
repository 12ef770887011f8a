"""Recovery stores, their owners as real processes, and the faults that they suffer."""

import ast
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support import recovery_engine
from tests.support.cli import until
from tests.support.recovery_engine import connect, put
from tests.support.scenes import sha256

PAGE = 4096
WRITTEN = "2026-03-01T02:14:00.123456789Z"
_ENGINE = [sys.executable, "-I", "-S", recovery_engine.__file__]


def text(name, lines=40):
    return "".join(f"{name} line {n}: payload-secret\n" for n in range(lines)).encode()


def make_store(folder, payloads=()):
    path = Path(folder) / "home" / "ccr.db"
    path.parent.mkdir(parents=True)
    with closing(connect(path)) as database:
        for data in payloads:
            put(database, data, at=WRITTEN)
    return path


def add_object(path, name, data, session="one", at=WRITTEN):
    size = len(data)
    sql(
        path,
        "insert into typed_objects values (?, 'FileObservation', ?, 'src/a.go', ?, 'abc', ?,"
        " 'v1', 'current', 'hot', '[]', ?, ?, ?)",
        *(name, f"sha256:{sha256(data)}", at, session, size, size, data),
    )
    return name


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, timeout=20)) as database, database:
        return database.execute(statement, values).fetchall()


def overwrite(path, handle, data):
    sql(path, "update recoveries set original = ? where handle = ?", data, handle)


def rows(path):
    return [sql(path, f"select * from {t} order by 1") for t in ("recoveries", "typed_objects")]


def wreck_page(path, holding):
    """Overwrite the first page that holds these bytes."""
    with open(path, "r+b") as file:
        file.seek(file.read().index(holding) // PAGE * PAGE)
        file.write(b"\xff" * PAGE)


def engine(folder, manner="healthy"):
    path = Path(folder) / "engine"
    path.write_text(f'#!/bin/sh\nexec {shlex.join([*_ENGINE, manner])} "$@"\n')
    path.chmod(0o755)
    return path


@contextmanager
def owner(path, manner="stays"):
    """A process that has stored something. `.handles()` lists all that it has stored."""
    environment = os.environ | {"CAVEMAN_CCR_DB": str(path)}
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([*_ENGINE, manner, "serve"], stdout=log, env=environment)
        process.handles = lambda: Path(log.name).read_text().split()
        try:
            until(process.handles)
            yield process
            assert process.poll() is None, "the owner was disturbed"
        finally:
            process.kill()
            process.wait()


_CONNECTION = """import json, os, sqlite3, sys
path, manner = sys.argv[1:]
database = sqlite3.connect(path, timeout=20, isolation_level=None)
if manner == "exclusive":
    database.execute("pragma locking_mode = exclusive")
database.execute("select * from sqlite_master").fetchall()
for end in ("", "-wal", "-shm") if manner != "locks" else ():
    if os.path.exists(path + end):
        os.close(os.open(path + end, os.O_RDONLY))  # this drops the locks of the whole process
print(flush=True)
for line in sys.stdin:
    print(ascii(database.execute(json.loads(line)).fetchall()), flush=True)
"""


@contextmanager
def connected(path, manner="locks"):
    """A process with one connection, which `.execute` uses. Other manners lose their locks."""
    command = [sys.executable, "-I", "-S", "-c", _CONNECTION, path, manner]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:

        def execute(statement):
            print(json.dumps(statement), file=run.stdin, flush=True)
            return ast.literal_eval(run.stdout.readline())

        assert run.stdout.readline()
        run.execute = execute
        yield run
