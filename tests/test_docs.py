"""The manual tells the truth."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inspector.cli import COMMANDS, program
from inspector.model.verdict import Cause, Verdict
from inspector.stores.registry import kinds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize(
    ("page", "exits"),
    [
        ("README.md", "001110"),
        pytest.param("docs/guide/prevention.md", "1010310", marks=pytest.mark.slow),
    ],
)
def test_its_commands_print_what_it_shows(tmp_path, page, exits):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    steps = [step.splitlines() for step in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]
    script = "\n".join(f"{command}; echo exit $?" for command, *_ in steps)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    shutil.copy(ROOT / "examples/naive_agent.py", tmp_path)

    done = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )

    parts = re.split(r"(?m)^exit (\d+)$", done.stdout.decode())
    assert "".join(parts[1::2]) == exits, done
    for (_, *shown), printed in zip(steps, parts[::2], strict=False):
        assert [line for line in shown if line.removesuffix("...") not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_command_option_verdict_cause_and_kind_is_documented():
    commands = [program.get_command(None, name) for name in COMMANDS]
    options = {max(param.opts, key=len) for command in commands for param in command.params}
    names = [*COMMANDS, *Verdict, *Cause, *kinds(), *(o for o in options if o.startswith("--"))]

    assert [name for name in names if not re.search(rf"[` ]{name}\b", MANUAL)] == []
