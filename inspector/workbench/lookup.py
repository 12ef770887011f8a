"""Finds the entries that a person means by a key, a path, a URL or a pasted error message."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from inspector.model.query import Query, hashes_in
from inspector.model.text import as_utf8, mask_urls
from inspector.triage.catalog.selection import Selection


def look_up(selection: Selection, what: str) -> Sequence[int]:
    """Take the most exact meaning of `what` that names any entry."""
    return next(filter(None, _meanings(selection, what)), ())


def _meanings(selection: Selection, what: str) -> Iterator[Sequence[int]]:
    name = as_utf8(what).removeprefix("./")
    yield selection.with_keys(name, f"./{name}")
    yield selection.with_ids([what])
    yield selection.with_paths([os.path.abspath(what)])
    if "://" in what:
        yield _by_source(selection, what.strip())
    if hashes := hashes_in(what):
        yield selection.numbers(Query(hashes=hashes))
    yield selection.with_key_ending(f"/{name}")
    if what.strip():
        yield selection.numbers(Query(words=(what,)))
    # An error message may hold the whole key among other words.
    yield selection.with_key_inside(name)


def _by_source(selection: Selection, url: str) -> list[int]:
    """The URL may be as we show it, with its secrets masked."""
    shown = mask_urls(url).partition("?")[0]
    last_name = shown.rpartition("/")[2].encode("utf-8", "replace")
    return [
        row.number
        for row in selection.rows(selection.mentioning(last_name or b"://"))
        if mask_urls(row.entry.source or row.key).partition("?")[0] == shown
    ]
