"""Loads the themes, which are TOML files: ours, and the user's own."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

from inspector.model.encoding import decode_text, parse_toml
from inspector.workbench.preferences import config_folder

DEFAULT, SIXTEEN_COLOURS = "dark", "terminal"


def user_folder() -> Path:
    return config_folder() / "themes"


def load_themes() -> tuple[dict[str, Theme], list[str]]:
    """The themes by name, and a sentence for each file that could not be used."""
    package = Path(__file__).parent.parent
    shipped = package / "themes" if (package / "themes").is_dir() else package.parent / "themes"
    documents = {path.stem: _read(path) for path in sorted(shipped.glob("*.toml"))}
    themes = {name: _theme(name, document, {}) for name, document in documents.items()}
    failures = []
    for path in sorted(user_folder().glob("*.toml")):
        try:
            document = _read(path)
            base = documents[DEFAULT if document.get("dark", True) else "light"]
            themes[path.stem] = _theme(path.stem, document, base["colors"])
        except (OSError, ValueError, TypeError, RecursionError, ColorParseError) as error:
            failures.append(f"The theme {path} was left out: {error}")
    return themes, failures


def _read(path: Path) -> dict[str, Any]:
    return parse_toml(decode_text(path.read_bytes()))


def _theme(name: str, document: dict[str, Any], base: dict[str, str]) -> Theme:
    colors = base | document.get("colors", {})
    if base and (unknown := colors.keys() - base.keys()):
        raise ValueError(f"no colour is called {min(unknown)}. Use: {', '.join(base)}.")
    if not all(isinstance(value, str) for value in colors.values()):
        raise ValueError('write each colour in quotes, as "#ff6b6b".')
    parsed = {role: Color.parse(value) for role, value in colors.items()}
    ansi = parsed["background"].ansi is not None
    colors = {role: colors[role] if c.ansi is not None else c.hex6 for role, c in parsed.items()}
    # The terminal's own colours are unknown, so only reversing is sure to stand out.
    cursor_style = "bold reverse" if ansi else "bold"
    variables = {
        "cursor-style": cursor_style,
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-text-style": cursor_style,
        "block-cursor-blurred-text-style": cursor_style,
        "input-cursor-background": colors["background"],
        "input-cursor-foreground": colors["foreground"],
        "input-cursor-text-style": "reverse",
    }
    for part in ("block-cursor", "block-cursor-blurred", "input-selection", "screen-selection"):
        variables[f"{part}-background"] = colors["cursor"]
        variables[f"{part}-foreground"] = colors["foreground"]
    return Theme(
        name,
        primary=colors["primary"],
        secondary=colors["primary"],
        accent=colors["accent"],
        warning=colors["doubt"],
        error=colors["fault"],
        success=colors["good"],
        foreground=colors["foreground"],
        background=colors["background"],
        surface=colors["surface"],
        panel=colors["panel"],
        dark=bool(document.get("dark", True)),
        text_alpha=1.0,
        ansi=ansi,
        variables=colors | variables,
    )
