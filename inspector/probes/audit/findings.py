"""The habits of a writer that poison a cache, each with its fix."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from inspector.model.entry import Trait
from inspector.model.text import count
from inspector.model.verdict import SHOWN_WRONG, Cause, Verdict
from inspector.stores.base import StoreInfo
from inspector.system.birth import born_at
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
    """At most `KEPT` of its entries."""
    entries: int = 0

    @property
    def title(self) -> str:
        return self.habit.value[0]

    @property
    def fix(self) -> str:
        return self.habit.value[1]


class _Tally:
    def __init__(self) -> None:
        self.keys: list[str] = []
        self.entries, self.first_proof = 0, ""

    def add(self, key: str, proof: str = "") -> None:
        self.entries += 1
        self.keys += [key] if len(self.keys) < KEPT else []
        self.first_proof = self.first_proof or f"{key}: {proof}"

    def findings(self, habit: Habit, *, harmed: bool, risk: str = "") -> Iterator[Finding]:
        proof = f"{count(self.entries, 'entry')}: {risk}" if risk else self.first_proof
        if self.entries:
            yield Finding(habit, proof, harmed, self.keys, self.entries)


def read_entries(
    rows: Iterable[Row],
    *,
    earlier_cause: Callable[[Row], str | None],
    has_relapsed: Callable[[Row], bool],
    own_expected: bool,
) -> Iterator[Finding]:
    """`own_expected`: the entries' expected hashes are the store's own, not a person's."""
    premature, pages, relapsed, unpinned, unproven = (_Tally() for _ in range(5))
    for row in rows:
        entry, finding = row.entry, row.finding
        if entry.flaw or entry.traits & Trait.TEMPORARY:
            continue
        # Bytes that are stored under their hash were whole when it was taken.
        harmed_later = row.verdict is Verdict.DAMAGED and entry.traits & Trait.ADDRESSED
        if row.verdict in SHOWN_WRONG and finding.cause in _TOO_EARLY and not harmed_later:
            premature.add(row.key, finding.detail)
        elif row.verdict in SHOWN_WRONG and finding.cause is Cause.ERROR_PAGE:
            pages.add(row.key, finding.detail)
        elif (cause := earlier_cause(row)) in _TOO_EARLY and not harmed_later:
            premature.add(row.key, f"An earlier check found it wrong ({cause}).")
        if has_relapsed(row):
            relapsed.add(row.key, f"It is {row.verdict} again.")
        given = entry.traits & (Trait.GIVEN | Trait.VERBATIM) or (own_expected and entry.expected)
        if given:
            continue
        validated = entry.etag or entry.version or entry.object_mtime is not None
        if not (validated or entry.traits & (Trait.ADDRESSED | Trait.SELF_HEALING)):
            unpinned.add(row.key)
        if not (entry.traits & Trait.SIZE_GIVEN or _WAS_CHECKED.search(entry.raw)):
            unproven.add(row.key)
    yield from premature.findings(Habit.PREMATURE, harmed=True)
    yield from pages.findings(Habit.ERROR_PAGES, harmed=True)
    yield from relapsed.findings(Habit.RELAPSED, harmed=True)
    risk = "an object that changes under its name is still answered by the old record."
    yield from unpinned.findings(Habit.UNPINNED, harmed=False, risk=risk)
    risk = "nothing in the record tells a whole download from half of one."
    yield from unproven.findings(Habit.UNPROVEN, harmed=False, risk=risk)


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
