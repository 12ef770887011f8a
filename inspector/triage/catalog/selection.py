"""Reads the catalog: filtering, sorting and counting are all SQL."""

from __future__ import annotations

import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from inspector.model.digest import Digest
from inspector.model.judge import judge, within_window
from inspector.model.query import Order, Query
from inspector.model.text import as_utf8
from inspector.triage.catalog.codec import to_column, unpack_entry, unpack_evidence
from inspector.triage.catalog.columns import HASH_DIGITS, OK, RANK, UNCHECKED
from inspector.triage.catalog.database import Database
from inspector.triage.catalog.rows import Row
from inspector.triage.catalog.writer import AMONG, as_json

_PAGE = 25  # so many of the longest records, in hex, still fit in one SQLite value
_MOST_VARIABLES = 30_000
QUIET = f"(base >= {UNCHECKED} AND window IS NULL)"
# Each order as runs of rows, since those that need no sorting are often most. Quiet rows also
# stay put as they get checked. SQLite sorts twice as fast by a key that is always an integer.
_RUNS = {
    Order.VERDICT: (f"NOT {QUIET} ORDER BY rank, window IS NULL, n", f"{QUIET} ORDER BY n"),
    Order.KEY: ("1 ORDER BY key, n",),
    Order.CAUSE: ("cause NOT NULL ORDER BY cause, n", "cause IS NULL ORDER BY n"),
    Order.SIZE: ("1 ORDER BY ifnull(size, -1) DESC, n",),
    Order.WRITTEN: ("1 ORDER BY CAST(ifnull(written, -1e18) * 1e6 AS INT) DESC, n",),
    Order.WINDOW: ("window NOT NULL ORDER BY window, n", "window IS NULL ORDER BY n"),
}
_HEX_DIGITS = frozenset("0123456789abcdef")
_SHORTEST_HASH = 6


class CancelledError(Exception):
    """The caller no longer wanted the answer."""


class Selection:
    def __init__(self, database: Database) -> None:
        self._database = database

    def fetch(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._database.reading() as db:
            return db.execute(sql, values).fetchall()

    def numbers(
        self,
        query: Query,
        order: Order = Order.VERDICT,
        *,
        reverse: bool = False,
        cancelled: Callable[[], bool] | None = None,
    ) -> array[int]:
        condition, values = condition_of(query)
        runs = [f"{condition} AND {run}" for run in _RUNS[order]]
        numbers = self.numbers_where(runs, values, cancelled)
        if reverse:
            numbers.reverse()
        return numbers

    def numbers_where(
        self,
        conditions: str | Sequence[str],
        values: Sequence[object] = (),
        cancelled: Callable[[], bool] | None = None,
    ) -> array[int]:
        """Several conditions are answered one after another, from one snapshot."""
        conditions = [conditions] if isinstance(conditions, str) else conditions
        # One long text crosses into Python much faster than a million rows.
        lists = ", ".join(
            f"(SELECT group_concat(n) FROM (SELECT n FROM entries WHERE {condition}))"
            for condition in conditions
        )
        with self._database.reading() as db:
            db.set_progress_handler(cancelled, 200_000)
            try:
                texts = db.execute(f"SELECT {lists}", list(values) * len(conditions)).fetchone()
            except sqlite3.OperationalError:
                if cancelled and cancelled():
                    raise CancelledError from None
                raise
            finally:
                db.set_progress_handler(None, 0)
        return _parsed(",".join(filter(None, texts)))

    def count(self, query: Query) -> int:
        condition, values = condition_of(query)
        return int(self.fetch(f"SELECT count(*) FROM entries WHERE {condition}", values)[0][0])

    def rows(self, numbers: Sequence[int]) -> Iterator[Row]:
        """In the order given, leaving out any that are gone."""
        # As one value: Python gives up its lock at every row, and a busy check would keep it.
        sql = f"""SELECT json_group_array(
                      json_array(n, hex(entry), hex(evidence), window, confirmed, size)
                  ) FROM entries JOIN blobs USING (n) WHERE n {AMONG}"""
        for start in range(0, len(numbers), _PAGE):
            page = numbers[start : start + _PAGE]
            (text,) = self.fetch(sql, [as_json(page)])[0]
            found = {row[0]: row for row in msgspec.json.decode(text)}
            yield from (_row(*found[number]) for number in page if number in found)

    def copies_of(self, digests: Iterable[Digest]) -> dict[Digest, Row]:
        """Find, for each of these hashes, an entry whose cached bytes have it."""
        prefixes = {digest: digest.hex[:HASH_DIGITS] for digest in digests}
        hashes = as_json(set(prefixes.values()))
        numbers = self.numbers_where(
            f"(base = {OK} AND recorded {AMONG}) OR fresh {AMONG}", [hashes, hashes]
        )
        held = {
            row.fresh.hex[:HASH_DIGITS]: row
            for row in self.rows(numbers)
            if row.fresh and row.entry.path and not row.entry.recipe
        }
        return {digest: held[prefix] for digest, prefix in prefixes.items() if prefix in held}

    def with_paths(self, paths: Iterable[str]) -> array[int]:
        return self.having("path", paths)

    def having(self, column: str, texts: Iterable[str]) -> array[int]:
        """The entries whose `id` or `path` is one of `texts`."""
        return self._among(column, list(map(to_column, texts)))

    def under(self, *folders: str) -> array[int]:
        """The entries whose files lie in one of these folders."""
        by_length: dict[int, list[bytes]] = {}
        for folder in folders:
            prefix = (folder.rstrip("/") + "/").encode("utf-8", "surrogatepass")
            by_length.setdefault(len(prefix), []).append(prefix)
        numbers = array("q")
        for length, prefixes in by_length.items():
            numbers += self._among(f"substr(CAST(path AS BLOB), 1, {length})", prefixes)
        return numbers

    def _among(self, expression: str, values: Sequence[object]) -> array[int]:
        numbers = array("q")
        for start in range(0, len(values), _MOST_VARIABLES):
            page = values[start : start + _MOST_VARIABLES]
            numbers += self.numbers_where(f"{expression} IN ({','.join('?' * len(page))})", page)
        return numbers


def _parsed(text: str) -> array[int]:
    """In pieces, so that neither memory nor other threads notice a million numbers."""
    numbers, start = array("q"), 0
    while start < len(text):
        end = text.find(",", start + 200_000)
        end = len(text) if end < 0 else end
        numbers.extend(msgspec.json.decode(f"[{text[start:end]}]"))
        start = end + 1
    return numbers


def _row(number: int, listed: str, seen: str, window: int | None, confirmed: int, size: int) -> Row:
    entry = unpack_entry(bytes.fromhex(listed))
    evidence = unpack_evidence(bytes.fromhex(seen)) if seen else None
    alone = judge(entry, evidence)
    finding = within_window(alone, window, confirmed=bool(confirmed))
    return Row(number, entry, evidence, finding, alone.verdict, window, size)


def condition_of(query: Query) -> tuple[str, list[object]]:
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
        # By its bounds, since an entry inside two windows carries only one id.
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
