"""Concludes what only all the entries together show: swaps, windows and changes of verdict."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from inspector.model.text import as_utf8, mask_urls
from inspector.model.verdict import FAULTS, Cause, Verdict
from inspector.model.window import Span
from inspector.triage.catalog.columns import Flag, Result, result_of
from inspector.triage.catalog.writer import Catalog
from inspector.triage.setup import Setup

_MOST_TWINS = 10
_WHAT_HAPPENED = {
    None: "{} is what remains of a transfer",
    Cause.PARTIAL_DOWNLOAD: "the download of {} was cut off",
    Cause.TRUNCATED: "{} was cut short",
    Cause.EMPTY: "{} was written empty",
    Cause.ZERO_FILLED: "{} was filled with zeros",
    Cause.SWAPPED: "{} got another entry's bytes",
}


class Conclusions:
    """It collects what is new since the conclusions were last drawn."""

    def __init__(self, setup: Setup) -> None:
        self.new_faults: list[int] = []
        self._since: float | None = None
        self._origin_confirmed = False
        self._setup = setup

    @property
    def are_outdated(self) -> bool:
        return self._since is not None

    def mark_outdated(self, since: float | None = None) -> None:
        now = time.time()
        self._since = min(since or now, self._since or now)

    def note(self, results: Sequence[Result]) -> None:
        self.mark_outdated(min(result.checked_at for result in results))
        self.new_faults += [result.number for result in results if result.verdict in FAULTS]
        self._origin_confirmed |= any(one.flags & Flag.CONFIRMED_BY_ORIGIN for one in results)

    def draw(self, use_windows: Callable[[], None]) -> None:
        """Name swaps, find the windows, call `use_windows`, and remember what was found."""
        setup, catalog = self._setup, self._setup.catalog
        since, faults, origin_confirmed = self._since, self.new_faults, self._origin_confirmed
        self._since, self.new_faults, self._origin_confirmed = None, [], False
        _name_swaps(catalog, faults)
        spans = chain(_interruptions(catalog), setup.store.interruptions())
        setup.windows.note(spans, setup.margin)
        catalog.set_windows(setup.windows.all())
        use_windows()
        if since is not None:
            _remember_verdicts(setup, since)
            if origin_confirmed:
                for page in catalog.worklists.confirmations_since(since):
                    setup.past_results.confirm(page)
        # Bytes stay confirmed for as long as they have a hash that an origin once confirmed.
        for hashes in setup.past_results.confirmations():
            catalog.confirm(catalog.worklists.unconfirmed_with(hashes))


def _name_swaps(catalog: Catalog, faults: Sequence[int]) -> None:
    """Find, for each of these faults, another entry whose record its bytes hash to."""
    if not (strays := catalog.worklists.unrecorded_hashes(faults)):
        return
    catalog.flush()  # the other entry may not have been written yet
    owners = catalog.worklists.recorded_with(strays.values())
    twins = {number: owners[fresh] for number, fresh in strays.items() if fresh in owners}
    results = []
    for row in catalog.selection.rows(list(twins)):
        for twin in catalog.selection.rows(twins[row.number][:_MOST_TWINS]):
            same_hash = twin.recorded and row.fresh and _alike(twin.recorded.hex, row.fresh.hex)
            if row.evidence and same_hash and twin.key != row.key:
                evidence = replace(row.evidence, twin=mask_urls(twin.key))
                results.append(result_of(row.number, row.entry, evidence))
                break
    if results:
        catalog.record(results)


def _alike(one: str, other: str) -> bool:
    """A store may keep a hash whole in one place and shortened in another."""
    return one.startswith(other) or other.startswith(one)


def _interruptions(catalog: Catalog) -> Iterator[Span]:
    for written, cause, key in catalog.worklists.interrupted_writes():
        yield Span(written, written, _WHAT_HAPPENED[cause].format(as_utf8(mask_urls(key))))


def _remember_verdicts(setup: Setup, since: float) -> None:
    """Save the faults that are new since then, and the end of those that have healed."""
    catalog, last_seen = setup.catalog, setup.past_results.open_faults()
    checks = catalog.worklists.faults_since(since)
    checks += [
        check
        for check in catalog.worklists.ok_among(catalog.selection.with_ids(last_seen))
        # A good copy says nothing of an origin that was not asked.
        if check.reached_origin or last_seen[check.id] != Verdict.ORIGIN_CORRUPT
    ]
    setup.past_results.note_verdicts(
        [check for check in checks if check.verdict != last_seen.get(check.id, Verdict.OK)]
    )
