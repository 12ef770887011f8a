"""The second pass: what only all the entries together can show."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from inspector.model.case import Case
from inspector.model.entry import Entry
from inspector.model.evidence import Side
from inspector.model.text import as_utf8, mask_urls
from inspector.model.verdict import Cause, Verdict
from inspector.model.window import Span
from inspector.triage.catalog.codec import from_column, to_column, unpack_entry, unpack_evidence
from inspector.triage.catalog.columns import (
    HASH_DIGITS,
    LAST_FAULT,
    OK,
    VERDICTS,
    Flag,
    Result,
    result_of,
)
from inspector.triage.catalog.selection import Selection
from inspector.triage.catalog.writer import AMONG, Catalog, as_json
from inspector.triage.past_results import PastResults

_ABSURD_TIME = 1e11
_RECORD_DIFFERS = {Verdict.STALE, Verdict.POISONED, Verdict.MISMATCH}
_WHAT_HAPPENED = {
    None: "{} is what remains of a transfer",
    Cause.PARTIAL_DOWNLOAD: "the download of {} was cut off",
    Cause.TRUNCATED: "{} was cut short",
    Cause.EMPTY: "{} was written empty",
    Cause.ZERO_FILLED: "{} was filled with zeros",
    Cause.SWAPPED: "{} got another entry's bytes",
}


def name_swaps(catalog: Catalog, selection: Selection, faults: Sequence[int]) -> None:
    """Find, for each of these faults, another entry whose record its bytes hash to."""
    strays = selection.fetch(
        f"""SELECT n, fresh FROM entries WHERE n {AMONG} AND size > 0
            AND length(fresh) = {HASH_DIGITS} AND recorded IS NOT NULL""",
        [as_json(faults)],
    )
    if not strays:
        return
    catalog.flush()  # the other entry may not have been written yet
    owners = defaultdict(list)
    for number, recorded in selection.fetch(
        f"SELECT n, recorded FROM entries WHERE recorded {AMONG}",
        [as_json({fresh for _, fresh in strays})],
    ):
        owners[recorded].append(number)
    twins = {number: owners[fresh][:10] for number, fresh in strays if fresh in owners}
    results = []
    for row in selection.rows(list(twins)):
        for twin in selection.rows(twins[row.number]):
            same_hash = twin.recorded and row.fresh and _alike(twin.recorded.hex, row.fresh.hex)
            if row.evidence and same_hash and twin.key != row.key:
                evidence = replace(row.evidence, twin=mask_urls(twin.key))
                results.append(result_of(row.number, row.entry, evidence))
                break
    if results:
        catalog.record(results)


def keep_stale(
    past_results: PastResults, catalog: Catalog, faults: Sequence[Result]
) -> list[Result]:
    """The same results, except that an entry once seen stale stays so until its record changes.

    Often only the index's mtime shows that an object changed later, and saving the index hides it.
    """
    differing = {r.number: r for r in faults if VERDICTS[r.base] in _RECORD_DIFFERS}
    if not differing:
        return list(faults)
    known, seen, amended = past_results.stale(), set(), {}
    for number, blob in catalog.items(differing):
        entry, result = unpack_entry(blob), differing[number]
        if not (entry.recorded and result.evidence):
            continue
        identity, record = to_column(entry.id), _record_of(entry)
        evidence = unpack_evidence(result.evidence)
        if change := (case := Case(entry, evidence)).change:
            seen.add((identity, case.side_of(change[0]).value, record))
        elif sides := tuple(side for side in Side if (identity, side, record) in known):
            amended[number] = result_of(number, entry, replace(evidence, seen_changed=sides))
    past_results.note_stale(list(seen - known))
    return [amended.get(result.number, result) for result in faults]


def _record_of(entry: Entry) -> str:
    """The fields that an owner writes when it records an object, and not when it only saves."""
    digest = entry.recorded and entry.recorded.hex
    return json.dumps([digest, entry.written_at, entry.object_mtime, entry.etag, entry.version])


def _alike(one: str, other: str) -> bool:
    """A store may keep a hash whole in one place and shortened in another."""
    return one.startswith(other) or other.startswith(one)


def interruptions(selection: Selection) -> Iterator[Span]:
    for written, cause, key in selection.fetch(
        f"""SELECT written, cause, key FROM entries
            WHERE flags & {Flag.INTERRUPTED} AND written < {_ABSURD_TIME} ORDER BY written"""
    ):
        what = _WHAT_HAPPENED[Cause(cause) if cause else None]
        yield Span(written, written, what.format(as_utf8(mask_urls(key))))


def remember(
    past_results: PastResults, selection: Selection, since: float, *, witnessed: bool
) -> None:
    """Put what was found from `since` on in the ledger."""
    last_seen = past_results.open_faults()
    columns = "id, checked_at, base, cause"
    found = selection.fetch(
        f"SELECT {columns} FROM entries WHERE base <= {LAST_FAULT} AND checked_at >= ?", [since]
    )
    if last_seen:
        earlier = as_json(selection.having("id", last_seen))
        found += [
            sighting
            for *sighting, reached in selection.fetch(
                f"""SELECT {columns}, flags & {Flag.REACHED} FROM entries
                    WHERE base = {OK} AND n {AMONG}""",
                [earlier],
            )
            # A good copy says nothing of an origin that was not asked.
            if reached or last_seen[from_column(sighting[0])] != Verdict.ORIGIN_CORRUPT
        ]
    past_results.sight(
        [
            (entry, at, VERDICTS[base].value, cause)
            for entry, at, base, cause in found
            if last_seen.get(from_column(entry), Verdict.OK) != VERDICTS[base]
        ]
    )
    if not witnessed:
        return
    numbers = selection.numbers_where(
        f"flags & {Flag.WITNESSED} AND base = {OK} AND checked_at >= ?", [since]
    )
    query = f"SELECT id, recorded, checked_at FROM entries WHERE recorded NOT NULL AND n {AMONG}"
    for start in range(0, len(numbers), 50_000):
        past_results.confirm(selection.fetch(query, [as_json(numbers[start : start + 50_000])]))


def recall(past_results: PastResults, catalog: Catalog, selection: Selection) -> None:
    """Bytes that still have a hash that an origin once confirmed stay confirmed."""
    for page in past_results.confirmations():
        confirmed = dict(page)
        found = selection.fetch(
            f"""SELECT n, id, recorded FROM entries WHERE base = {OK} AND NOT confirmed
                AND id IN ({",".join("?" * len(page))})""",
            list(confirmed),
        )
        catalog.confirm([number for number, entry, held in found if confirmed[entry] == held])
