"""Turns a `Query` into a condition in SQL."""

from __future__ import annotations

from collections.abc import Sequence

from inspector.model.query import Query
from inspector.model.text import as_utf8
from inspector.triage.catalog.columns import AMONG, HASH_DIGITS, RANK, as_json

_HEX_DIGITS = frozenset("0123456789abcdef")
_SHORTEST_HASH = 6


def condition_of(query: Query) -> tuple[str, list[object]]:
    """Give the condition on the table `entries`, and the values of its parameters."""
    terms, values = ["1"], list[object]()

    def need(term: str, *given: object) -> None:
        terms.append(f"({term})")
        values.extend(given)

    if query.numbers is not None:
        need(f"n {AMONG}", as_json(query.numbers))
    if query.verdicts:
        need(f"rank IN ({','.join(str(RANK[verdict]) for verdict in query.verdicts)})")
    if query.causes:
        need(f"cause {AMONG}", as_json(cause.value for cause in query.causes))
    for term, bound in (
        ("written >= ?", query.since),
        ("written <= ?", query.until),
        ("size >= ?", query.smallest and float(query.smallest)),
        ("size <= ?", query.largest and float(query.largest)),
    ):
        if bound is not None:
            need(term, bound)
    if query.untimed:
        need("written IS NULL")
    if query.windows:
        # A window is matched by its bounds, since an entry inside two windows carries only one id.
        inside = f"SELECT 1 FROM windows w WHERE written BETWEEN start AND stop AND w.id {AMONG}"
        need(f"window IS NOT NULL AND EXISTS ({inside})", as_json(query.windows))
    if query.globs:
        globs = [as_utf8(spelling) for glob in query.globs for spelling in _spellings(glob)]
        need(" OR ".join(["key GLOB ?"] * len(globs)), *globs)
    for word in query.words:
        like = as_utf8(word).replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
        is_hex = len(word) >= _SHORTEST_HASH and _HEX_DIGITS.issuperset(word.lower())
        by_hash, hashes = _by_hash([word.lower()] if is_hex else [])
        need(f"key LIKE ? ESCAPE '\\' OR {by_hash}", f"%{like}%", *hashes)
    if query.hashes:
        by_hash, hashes = _by_hash(query.hashes)
        need(by_hash + " OR instr(key, ?)" * len(query.hashes), *hashes, *query.hashes)
    return " AND ".join(terms), values


def _by_hash(hashes: Sequence[str]) -> tuple[str, list[str]]:
    patterns = [f"{found[:HASH_DIGITS]}*" for found in hashes for _ in range(2)]
    return " OR ".join(["recorded GLOB ? OR fresh GLOB ?"] * len(hashes)) or "0", patterns


def _spellings(glob: str) -> list[str]:
    """A pattern with no slash matches a name in any folder; a key may be typed just as it is."""
    literal = "".join(f"[{char}]" if char in "*?[" else char for char in glob)
    pattern = glob.replace("[!", "[^")
    if glob.startswith("./"):
        return [pattern, literal, pattern[2:]]
    return [pattern, literal, f"./{pattern}" if "/" in glob else f"*/{pattern}"]
