"""The writers of both languages, and a look at what they wrote that uses neither."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from blake3 import blake3

from tests.support.cli import PROGRAM, Ran, require_tool
from tests.support.scenes import payload, sha256

HERE = Path(__file__).parent
CLIENT = HERE.parents[1] / "clients/typescript"
DATA, OTHER = payload("data", 200_000), payload("other", 200_000)


def hash_of(data):
    return f"sha256:{sha256(data)}"


def node(script, *args):
    """The command that runs a script on the built client."""
    if not ((CLIENT / "dist/fetch.js").exists() and (CLIENT / "node_modules").exists()):
        give_up = pytest.fail if os.environ.get("REQUIRE_REAL_TOOLS") else pytest.skip
        give_up("the client is not built: npm install && npm run build, in clients/typescript")
    return [require_tool("node"), *map(str, (script, *args))]


class Writer:
    def __init__(self, language, root, cli):
        self.language, self.root, self._cli = language, root, cli
        self._program = (
            [*PROGRAM, "fetch"] if language == "python" else node(CLIENT / "dist/fetch.js")
        )

    def __call__(self, *args, exits=0):
        if self.language == "python":
            return self._cli("fetch", self.root, *args, exits=exits)
        with self.start(*args) as process:
            out, err = process.communicate()
        assert process.returncode == exits, out + err
        assert "\n    at " not in err
        return Ran(exits, out, err)

    def start(self, *args):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*self._program, str(self.root), *args], **pipes)

    def read(self, *args):
        return Path(self(*args).out.removesuffix("\n")).read_bytes()


def sql(root, statement, *values):
    with closing(sqlite3.connect(root / "verified-cache.db")) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


def outcomes(root):
    return [row["outcome"] for row in sql(root, "SELECT outcome FROM transfers ORDER BY id")]


def files(root, folder):
    return sorted(path for path in (root / folder).rglob("*") if path.is_file())


def held(root):
    """Each entry's row with its bytes, which must have the row's hash and size."""
    rows = sql(root, "SELECT * FROM entries ORDER BY finished_at")
    for row in rows:
        data = row["bytes"] = (root / "objects" / row["blake3"][:2] / row["blake3"]).read_bytes()
        assert (blake3(data).hexdigest(), len(data)) == (row["blake3"], row["size"])
    return rows


def is_empty(root):
    return not (held(root) or files(root, "objects") or files(root, "tmp"))
