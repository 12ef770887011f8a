"""The manual tells the truth."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from inspector.cli import COMMANDS, program
from inspector.model.verdict import Cause, Verdict
from inspector.stores.registry import kinds

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def test_the_readmes_commands_print_what_it_shows(tmp_path):
    session = re.search(r"```console\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1].splitlines()
    script = "\n".join(f"{line[2:]}; echo exit $?" for line in session if line.startswith("$ "))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    done = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )

    printed = done.stdout.decode()
    assert re.findall(r"^exit (\d+)$", printed, re.MULTILINE) == ["0", "0", "1", "1", "1", "0"]
    for line in session:
        assert line.startswith("$ ") or line.removesuffix("...") in printed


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
