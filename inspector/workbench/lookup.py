"""Finds the entries that a person means by a key, a path, a URL or a pasted error message."""

from __future__ import annotations

from array import array
from collections.abc import Iterator

from inspector.model.query import Query, hashes_in
from inspector.model.text import as_utf8, mask_urls
from inspector.triage.catalog.selection import Selection


def look_up(selection: Selection, what: str, as_path: str) -> array[int]:
    """The best reading of `what` that names any entry."""
    return next(filter(None, _readings(selection, what, as_path)), array("q"))


def _readings(selection: Selection, what: str, as_path: str) -> Iterator[array[int]]:
    name = as_utf8(what).removeprefix("./")
    yield selection.numbers_where("key IN (?, ?)", [name, f"./{name}"])
    yield selection.having("id", [what])
    yield selection.having("path", [as_path])
    if "://" in what:
        yield _by_source(selection, what.strip())
    if hashes := hashes_in(what):
        yield selection.numbers(Query(hashes=hashes))
    yield selection.numbers_where("substr(key, -?) = ?", [len(name) + 1, f"/{name}"])
    yield selection.numbers(Query(words=(what,))) if what.strip() else array("q")
    # An error message may hold the whole key among other words.
    yield selection.numbers_where("length(key) > 3 AND instr(?, key)", [name])


def _by_source(selection: Selection, url: str) -> array[int]:
    """The URL may be as we show it, with its secrets masked."""
    shown = mask_urls(url).partition("?")[0]
    tail = shown.rpartition("/")[2].encode("utf-8", "replace")
    found = selection.fetch("SELECT n FROM blobs WHERE instr(entry, ?)", [tail or b"://"])
    return array(
        "q",
        (
            row.number
            for row in selection.rows([number for (number,) in found])
            if mask_urls(row.entry.source or row.key).partition("?")[0] == shown
        ),
    )
