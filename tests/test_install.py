"""The product works as users install it: in a clean environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inspector import __version__
from tests.support.cli import require_tool

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
OPEN_THE_DEMO = """
import os, pty, sys, time
pid, terminal = pty.fork()
if not pid:
    os.execv(sys.argv[1], sys.argv[1:])
shown = b""
while b"poisoned" not in shown:
    shown += os.read(terminal, 65536)
os.write(terminal, b"q")
try:
    while os.read(terminal, 65536):
        pass
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"""


def run(*command, cwd=None, exits=0, **environment):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=clean | environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout + done.stderr


def python_of(version):
    if sys.version.startswith(version):
        return sys.executable
    beside = ROOT / f".tools/python{version}/bin"
    return shutil.which(f"python{version}", path=beside) or pytest.skip(f"no Python {version}")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    run(require_tool("uv"), "build", "-q", "--out-dir", wheels, ROOT)
    return {"wheel": next(wheels.glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_runs_the_demo_with_its_themes(tmp_path, sources, source, version):
    uv, python = require_tool("uv"), tmp_path / "env/bin/python"
    program = python.with_name("cache-inspector")
    run(uv, "venv", "-q", "--python", python_of(version), "env", cwd=tmp_path)
    run(uv, "pip", "install", "-q", "--python", python, sources[source], cwd=tmp_path)

    run(python, "-c", OPEN_THE_DEMO, program, "demo", cwd=tmp_path, TERM="xterm-256color")

    installed = {path.name for path in tmp_path.glob("env/lib/*/site-packages/inspector/themes/*")}
    assert installed == {path.name for path in (ROOT / "themes").iterdir()}
    assert __version__ in run(program, "--version")
    asking = {"COMP_WORDS": "cache-inspector rep", "COMP_CWORD": "1"}
    assert "repair" in run(program, _CACHE_INSPECTOR_COMPLETE="bash_complete", **asking)
    (tmp_path / "SHA256SUMS").write_text(f"{'0' * 64}  a\n")
    for extra, option in (("s3", "--origin=s3://bucket"), ("cluster", "--cluster=127.0.0.1:1")):
        assert f"[{extra}]" in run(program, "check", "SHA256SUMS", option, cwd=tmp_path, exits=2)
