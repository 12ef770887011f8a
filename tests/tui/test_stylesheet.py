import re
from pathlib import Path

import textual.command
import textual.widgets._toast

from inspector import tui


def test_every_widget_that_the_stylesheet_names_exists():
    """Textual ignores a rule for an unknown class, so a renamed widget would lose its style."""
    package = Path(tui.__file__).parent
    rules = re.sub(r"/\*.*?\*/", "", (package / "console.tcss").read_text(), flags=re.DOTALL)
    source = "".join(path.read_text() for path in package.rglob("*.py"))
    known = {
        *re.findall(r"^class (\w+)", source, re.MULTILINE),
        *textual.widgets.__all__,
        *vars(textual.command),
        *vars(textual.widgets._toast),
    }

    assert set(re.findall(r"\b[A-Z]\w+", rules)) - known == set()
