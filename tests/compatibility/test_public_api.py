"""Everything that was public at commit 8fb5e04 still works as it did there.

Never edit `surface.json` or `frozen/` to make a test pass: keep the old name as an alias.
`COMPATIBILITY_PYTHON` names the Python of another checkout, to run these tests against that.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PYTHON = os.environ.get("COMPATIBILITY_PYTHON", sys.executable)
SCRIPT_OUTPUT = """\
refused: size 4 3
hit: True
entries: 2
checked: verified content True 2
summary: 2 1 1 1
fault: rotten damaged altered 6000 b'Rotten'
hashes differ: True
found: ['ok']
headline: True
windows: ['the transfer of short was cut off after 3 bytes', 'a test'] 2
repairs: []
error: StoreError True
"""


def python(*args, cwd, exits=0):
    done = subprocess.run([PYTHON, *args], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout


def keeps(name, old, new):
    """Whether code that relied on the fact `old` still works with `new`."""
    if not isinstance(old, list) or not isinstance(new, list):
        return old == new
    if name.endswith("(parameters)"):
        positional = [parameter for parameter in old if not parameter.startswith("*, ")]
        has_defaults = all("=" in parameter for parameter in set(new) - set(old))
        return new[: len(positional)] == positional and set(old) <= set(new) and has_defaults
    if name.endswith("in order)"):
        return new[: len(old)] == old
    if name.endswith("(abstract methods)"):
        return set(new) <= set(old)
    if name.endswith("(JSON)"):
        # A field that was recorded with no type was null or empty, and may hold anything.
        return all(any(re.match(rf"{re.escape(o)}($|[:.[])", n) for n in new) for o in old)
    return set(old) <= set(new)


@pytest.mark.slow
def test_the_surface_includes_the_recorded_one(tmp_path):
    recorded = json.loads((HERE / "surface.json").read_text())

    today = json.loads(python(HERE / "surface.py", HERE / "surface.json", cwd=tmp_path))

    broken = [
        f"{name}\n    was {old}\n    is  {today[section].get(name, 'gone')}"
        for section, facts in recorded.items()
        for name, old in facts.items()
        if not keeps(name, old, today[section].get(name))
    ]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("name", "old", "new", "kept"),
    [
        ("f (parameters)", ["a", "*, k=1"], ["a", "b=2", "*, j=0", "*, k=1"], True),
        ("f (parameters)", ["a"], ["a", "b"], False),
        ("f (parameters)", ["a"], ["a", "*, k"], False),
        ("f (parameters)", ["a"], ["renamed"], False),
        ("f (parameters)", ["a=1"], ["a=2"], False),
        ("f (parameters)", ["a=1"], ["b=2", "a=1"], False),
        ("f (parameters)", ["a=1"], ["*, a=1"], False),
        ("f (parameters)", [], None, False),
        ("C (fields, in order)", ["a", "b"], ["a", "b", "c"], True),
        ("C (fields, in order)", ["a", "b"], ["a", "c", "b"], False),
        ("C (abstract methods)", ["a", "b"], ["a"], True),
        ("C (abstract methods)", ["a"], ["a", "b"], False),
        ("check (JSON)", ["a", "b: number"], ["a: string", "b: number", "c"], True),
        ("check (JSON)", ["a"], ["ab"], False),
        ("check (JSON)", ["b: number"], ["b: string"], False),
        ("check --format", ["choice=csv"], ["choice=csv", "choice=xml"], True),
        ("check --format", ["choice=csv"], ["choice=xml"], False),
        ("check (exit code)", 1, 3, False),
    ],
)
def test_only_additions_are_allowed(name, old, new, kept):
    assert keeps(name, old, new) is kept


def test_the_frozen_script_prints_what_it_did(tmp_path):
    assert python(HERE / "frozen/script.py", cwd=tmp_path) == SCRIPT_OUTPUT


def test_the_frozen_plug_in_checks_repairs_and_undoes(tmp_path, monkeypatch):
    plug_in = HERE / "frozen/tile-cache"
    project = tomllib.loads((plug_in / "pyproject.toml").read_text())["project"]
    ((group, points),) = project["entry-points"].items()
    (installed := tmp_path / "site/tiles-1.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: tiles\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\ntiles = {points['tiles']}\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(installed.parent), str(plug_in)]))
    (root := tmp_path / "tiles").mkdir()
    (root / "TILES").touch()
    good, bad = (root / f"12_{x}_7.{hashlib.md5(b'%d' % x).hexdigest()}.tile" for x in (1, 2))
    good.write_bytes(b"1")
    bad.write_bytes(b"?")

    def run(command, *options, exits=0):
        return python("-m", "inspector", command, root, *options, cwd=tmp_path, exits=exits)

    check = json.loads(run("check", "--all", "--format", "json", exits=1))
    assert check["store"]["kind"] == "tiles"
    verdicts = {entry["key"]: entry["verdict"] for entry in check["entries"]}
    assert verdicts == {"12/1/7": "ok", "12/2/7": "damaged"}
    assert "render-tile 12/2/7" in run("repair", "--yes")
    assert (good.exists(), bad.exists()) == (True, False)
    run("undo", "--yes")
    assert bad.read_bytes() == b"?"
