"""Agrees with coreutils on files that we did not make."""

import os
import random
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from inspector.model.query import Query
from inspector.model.verdict import FAULTS
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings
from tests.support.cli import require_tool, until
from tests.support.scenes import rot


def passes(tool, manifest, folder):
    """What `md5sum -c` or the like says of each name."""
    done = subprocess.run(
        [require_tool(tool), "-c", manifest],
        cwd=folder,
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
    )
    lines = (line.rpartition(": ") for line in done.stdout.splitlines())
    return {name: answer == "OK" for name, _, answer in lines}


def agree(entries):
    return {key: entry["verdict"] not in FAULTS for key, entry in entries.items()}


def test_debians_own_manifest(cli):
    query = [require_tool("dpkg-query"), "--control-path", "coreutils", "md5sums"]
    manifest = subprocess.check_output(query, text=True).strip()
    theirs = passes("md5sum", manifest, "/")

    ours = cli.check(manifest, "--root", "/", exits=0 if all(theirs.values()) else 1)

    assert len(theirs) > 100
    assert agree(ours) == theirs


def real_files():
    for top in (sys.prefix, sys.base_prefix, "/usr/share"):
        for path in Path(top).rglob("*"):
            plain = path.is_file() and not path.is_symlink() and str(path).isprintable()
            if plain and "\\" not in str(path) and path.stat().st_size < 100_000:
                yield path


@pytest.mark.slow
def test_ten_thousand_real_files_before_and_after_damage(cli, tmp_path):
    names = []
    for number, path in enumerate(islice(real_files(), 10_000)):
        names.append(f"{number // 100}/{number}-{path.name}")
        os.makedirs(os.path.dirname(names[-1]), exist_ok=True)
        shutil.copy2(path, names[-1])
    sums = subprocess.check_output(["xargs", "-0", "sha256sum"], input="\0".join(names).encode())
    Path("SHA256SUMS").write_bytes(sums)
    assert agree(cli.check("SHA256SUMS")) == dict.fromkeys(names, True)
    assert len(names) == 10_000

    with Workbench(Settings("SHA256SUMS")) as bench:
        bench.go_live()
        until(lambda: bench.is_checked, 60)
        victims = random.Random(1).sample([n for n in names if os.path.getsize(n) > 200], 30)
        for name in victims[:10]:
            rot(name)
        for name in victims[10:20]:
            os.truncate(name, 100)
        for name in victims[20:]:
            os.unlink(name)
        theirs = passes("sha256sum", "SHA256SUMS", tmp_path)
        faults = Query(verdicts=FAULTS)
        until(lambda: {row.key for row in bench.rows(bench.select(faults))} == set(victims))

    assert {name for name, good in theirs.items() if not good} == set(victims)
    assert agree(cli.check("SHA256SUMS", exits=1)) == theirs
