"""Finds the habits of a writer that poison a cache, and gives the fix for each."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from inspector.model.entry import Entry, Trait
from inspector.model.text import count
from inspector.model.verdict import SHOWN_WRONG, Cause, Verdict
from inspector.stores.base import StoreInfo
from inspector.system.libc import born_at
from inspector.triage.catalog.rows import Row

KEPT = 1000
_TOO_EARLY = {Cause.PARTIAL_DOWNLOAD, Cause.EMPTY, Cause.TRUNCATED, Cause.ZERO_FILLED}
_WAS_CHECKED = re.compile(r"(?i)[\"'](expected\w*|content.?length|verified\w*)[\"']\s*:\s*[^\snf]")
_SLOWEST_WRITE = 5e6  # bytes a second


class Habit(Enum):
    """Each value is a title and a fix."""

    PREMATURE = (
        "Records are made before the transfer has finished",
        "Download to a temporary file, compare its size with the origin's, rename it, and only "
        "then write the record. Never record in a finally block or an error handler.",
    )
    ERROR_PAGES = (
        "Error pages are cached as if they were the object",
        "Accept only status 200, and check the body against an expected hash or its format.",
    )
    RELAPSED = (
        "Repaired entries have gone bad again",
        "The writer is still broken, or wrote old records back from memory. Stop it, fix it, "
        "prove the fix with drill, then repair again.",
    )
    IN_PLACE = (
        "The index is rewritten in place",
        "Write it to a temporary file, sync that, and rename it over the index.",
    )
    SHARED = (
        "Several writers share the store",
        "Lock the store from reading it to writing it, or give each invocation its own.",
    )
    UNPINNED = (
        "Keys hold no version or expected hash",
        "Key each entry by its name and its ETag, version or expected hash, so that a changed "
        "object misses.",
    )
    UNPROVEN = (
        "Entries carry no evidence that they were verified",
        "Record the size or hash that the origin stated beside what arrived, and refuse the "
        "entry if they differ. The verified cache does.",
    )

    def __init__(self, title: str, fix: str) -> None:
        self.title, self.fix = title, fix

    @property
    def slug(self) -> str:
        return self.name.lower().replace("_", "-")


@dataclass(frozen=True)
class Finding:
    habit: Habit
    proof: str
    harmed: bool
    """Whether it has done harm. Otherwise it is a risk."""
    keys: Sequence[str] = ()
    """These are the keys of at most `KEPT` of its entries."""
    entries: int = 0


_RISKS = {
    Habit.UNPINNED: "an object that changes under its name is still answered by the old record.",
    Habit.UNPROVEN: "nothing in the record tells a whole download from half of one.",
}


def read_entries(
    rows: Iterable[Row],
    *,
    earlier_cause: Callable[[Row], str | None],
    has_relapsed: Callable[[Row], bool],
    own_expected: bool,
) -> Iterator[Finding]:
    """`own_expected` says that the expected hashes are the store's own, and not a person's."""
    counts: Counter[Habit] = Counter()
    keys: dict[Habit, list[str]] = defaultdict(list)
    first_harm: dict[Habit, str] = {}
    for row in rows:
        if row.entry.flaw or row.entry.traits & Trait.TEMPORARY:
            continue
        harms = dict(_harms(row, earlier_cause(row), has_relapsed(row)))
        for habit, proof in harms.items():
            first_harm.setdefault(habit, f"{row.key}: {proof}")
        for habit in (*harms, *_risks(row.entry, own_expected)):
            counts[habit] += 1
            if counts[habit] <= KEPT:
                keys[habit].append(row.key)
    for habit, entries in counts.items():
        proof = first_harm.get(habit) or f"{count(entries, 'entry')}: {_RISKS[habit]}"
        yield Finding(habit, proof, habit in first_harm, keys[habit], entries)


def _harms(row: Row, earlier_cause: str | None, relapsed: bool) -> Iterator[tuple[Habit, str]]:
    cause = row.finding.cause if row.verdict in SHOWN_WRONG else None
    # Bytes that are stored under their hash were whole when it was taken.
    harmed_later = row.verdict is Verdict.DAMAGED and row.entry.traits & Trait.ADDRESSED
    if cause in _TOO_EARLY and not harmed_later:
        yield Habit.PREMATURE, row.finding.detail
    elif cause is Cause.ERROR_PAGE:
        yield Habit.ERROR_PAGES, row.finding.detail
    elif earlier_cause in _TOO_EARLY and not harmed_later:
        yield Habit.PREMATURE, f"An earlier check found it wrong ({earlier_cause})."
    if relapsed:
        yield Habit.RELAPSED, f"It is {row.verdict} again."


def _risks(entry: Entry, own_expected: bool) -> Iterator[Habit]:
    if entry.traits & (Trait.GIVEN | Trait.VERBATIM) or (own_expected and entry.expected):
        return
    if not (entry.has_validator or entry.traits & (Trait.ADDRESSED | Trait.SELF_HEALING)):
        yield Habit.UNPINNED
    if not (entry.traits & Trait.SIZE_GIVEN or _WAS_CHECKED.search(entry.raw)):
        yield Habit.UNPROVEN


def read_index(info: StoreInfo, torn: Row | None, observed: int) -> Iterator[Finding]:
    """`observed` counts the rewrites in place that were seen as they happened."""
    if not info.index:
        return
    keys = [os.path.basename(info.index)]
    if torn and info.saved_whole:
        yield Finding(Habit.IN_PLACE, f"It was left torn. {torn.finding.detail}", True, keys, 1)
    elif observed:
        proof = f"It was seen to be written over {count(observed, 'time')}, as the same file."
        yield Finding(Habit.IN_PLACE, f"{proof} A crash then would tear it.", False, keys, 1)
    elif info.saved_whole and _outlived_a_write(info.index):
        proof = "The file was last written long after it was created, so it is never replaced."
        yield Finding(Habit.IN_PLACE, f"{proof} A crash midway would tear it.", False, keys, 1)


def _outlived_a_write(index: str) -> bool:
    try:
        born, status = born_at(index), os.stat(index)
    except OSError:
        return False
    # An mtime later than the ctime was set by hand, and tells nothing.
    if born is None or status.st_mtime > status.st_ctime:
        return False
    return status.st_mtime - born > 1 + status.st_size / _SLOWEST_WRITE
