"""The switches that widen or change a repair. All start off."""

from __future__ import annotations

from dataclasses import replace

from textual.binding import Binding, BindingType
from textual.content import Content

from inspector.tui.text import DOUBT, KEY, MUTED
from inspector.workbench.repairs import ASKS, Request

_SWITCHES = {
    "e": ("Evict only", "remove entries; fetch and rewrite nothing"),
    "a": ("Accept changes", "also mismatch, stale, missing; may hide damage"),
    "o": ("Only copies", "also evict bytes that nothing can bring back"),
    "t": ("Trust", "take the origin's word unproven; may hide damage"),
}
SWITCH_KEYS: list[BindingType] = [Binding(key, f"switch('{key}')") for key in _SWITCHES]


def switched(request: Request, key: str) -> Request:
    if key == "a":
        return replace(request, accept=frozenset() if request.accept else ASKS)
    if key == "e":
        return replace(request, evict_only=not request.evict_only)
    if key == "t":
        return replace(request, trust_origin=not request.trust_origin)
    return replace(request, only_copies=not request.only_copies)


def switch_lines(request: Request, *, brief: bool = False) -> list[Content]:
    accepts = bool(request.accept or request.everything)
    states = request.evict_only, accepts, request.only_copies, request.trust_origin
    lines = [
        Content.assemble(
            (f"{key} ", KEY),
            (
                f"[{'x' if on else ' '}] {name}".ljust(0 if brief else 20),
                f"bold {DOUBT}" if on else "",
            ),
            ("" if brief else about, MUTED),
        )
        for (key, (name, about)), on in zip(_SWITCHES.items(), states, strict=True)
    ]
    return [Content("  ").join(lines)] if brief else lines


def in_console_words(reason: str) -> str:
    """Reword the reason for a skip: it names command-line options, which are switches here."""
    for verdict in ASKS:
        reason = reason.replace(f"say --verdict {verdict}", "press a")
    reason = reason.replace("press a --evict-only", "press a and e")
    reason = reason.replace("say --trust-origin", "press t").replace("--trust-origin", "and t")
    reason = reason.replace("--expected FILE", "Opening it with --expected FILE")
    return reason.replace("--evict-only", "Evict only (e)").replace("--only-copies", "o")
