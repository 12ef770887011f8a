"""Who writes a store: the processes that have it open, and the writers that its records name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from inspector.model.text import count, mask_urls
from inspector.model.typed_times import iso_utc, local_time, zone_label
from inspector.model.verdict import Cause
from inspector.stores.common.listed_files import is_inside
from inspector.system.open_files import Holder, OpenFiles, lasting_deletions, writers_under
from inspector.triage.catalog.columns import LAST_FAULT
from inspector.workbench.reports import json_output

if TYPE_CHECKING:
    from inspector.workbench.bench import Workbench

GENERAL_ISOLATION = "Give each invocation a cache of its own, or run them one after another."

_NAMED = 3
_SAMPLED, _READ = 500, 5000
_PAUSE = 300.0
"""Seconds without a write after which a writer counts as having stopped."""


@dataclass(frozen=True)
class Overlap:
    """A span in which several writers were at work."""

    writers: tuple[str, ...]
    start: float
    end: float


@dataclass(frozen=True)
class Writers:
    holders: tuple[Holder, ...] = ()
    """One for each process and file."""
    deleted: tuple[Holder, ...] = ()
    """Holders of a file of the store that has been deleted or replaced."""
    overlaps: tuple[Overlap, ...] = ()
    """The latest first."""
    sampled: bool = False
    """Whether overlaps were sought in only a part of the records."""
    hidden: int = 0
    swapped: int = 0
    """Entries that hold another entry's bytes."""
    faults: int = 0
    isolation: str = ""
    zone: tzinfo | None = None

    @property
    def processes(self) -> list[Holder]:
        return _one_each(self.holders)

    @property
    def shared(self) -> bool:
        return len(self.processes) > 1 or bool(self.overlaps)

    @property
    def alarming(self) -> bool:
        """Sharing alone is no alarm: many stores are made for it."""
        return bool(self.deleted or (self.shared and self.swapped))

    def lines(self) -> list[str]:
        """Sentences for people, to be shown through `printable`. Often there are none."""
        lines = [*self.deletions(), *self.activity()]
        if self.swapped:
            lines.append(
                f"Another entry's bytes are in {count(self.swapped, 'entry')}: "
                "the mark of two writers in one store."
            )
        if self.deleted or self.swapped or (self.shared and self.faults):
            setting = f"To give each invocation its own store: {self.isolation}"
            lines.append(setting if self.isolation else GENERAL_ISOLATION)
        if self.hidden and (lines or self.faults):
            lines.append(self.blind_spot)
        return lines

    @property
    def blind_spot(self) -> str:
        """For a view that is about writers, and so says this even of a healthy store."""
        if not self.hidden:
            return ""
        unseen = count(self.hidden, "process", "processes")
        advice = ": run with sudo to see them" if os.geteuid() else ""
        return f"{unseen} of other users cannot be seen, and may be writing too{advice}."

    def record(self) -> dict[str, Any]:
        return {
            "alarming": self.alarming,
            "open": list(map(_holder_record, self.holders)),
            "deleted": list(map(_holder_record, self.deleted)),
            "overlaps": [
                {
                    "writers": list(map(json_output.text, overlap.writers)),
                    "start": iso_utc(overlap.start),
                    "end": iso_utc(overlap.end),
                }
                for overlap in self.overlaps
            ],
            "overlaps_sampled": self.sampled,
            "unseen_processes": self.hidden,
            "isolation": self.isolation or GENERAL_ISOLATION,
            "lines": list(map(json_output.text, self.lines())),
        }

    def deletions(self) -> Iterator[str]:
        for process in _one_each(self.deleted):
            names = [os.path.basename(one.path) for one in self.deleted if one.pid == process.pid]
            yield (
                f"{process} still writes to the deleted {_some(names)}, so no other process "
                "sees what it stores. Restart it."
            )

    def activity(self) -> Iterator[str]:
        if processes := self.processes:
            how = " for writing" if all(p.certain for p in processes) else ", perhaps for writing,"
            yield f"Open{how} by {_some(map(str, processes))}."
        if self.overlaps:
            yield self._overlap()

    def _overlap(self) -> str:
        last, earlier = self.overlaps[0], len(self.overlaps) - 1
        start, end = local_time(last.start, self.zone), local_time(last.end, self.zone)
        span = f"{start} to {end.removeprefix(start[:11])} {zone_label(self.zone, last.end)}"
        more = f" Writers overlapped {count(earlier, 'time')} before." if earlier else ""
        names = _some(map(mask_urls, last.writers))
        return f"Its records show {names} writing at the same time, {span}.{more}"


def writers_of(bench: Workbench, *, fresh: bool = False) -> Writers:
    """By the last check's count of processes; with `fresh`, by a new one that replaces it."""
    if fresh:
        bench.checker.census = _open_files(bench)
    census = bench.checker.census
    selection = bench.checker.selection
    faults, swapped = selection.fetch(
        f"SELECT count(*), total(cause = ?) FROM entries WHERE base <= {LAST_FAULT}",
        [Cause.SWAPPED.value],
    )[0]
    writes, sampled = _writes(bench)
    return Writers(
        tuple(holder for holder in census.holders if not holder.deleted),
        tuple(losing_data(bench)),
        tuple(reversed(overlaps_in(writes))),
        sampled,
        census.hidden,
        int(swapped),
        faults,
        bench.info.isolation,
        bench.settings.zone,
    )


def losing_data(bench: Workbench) -> list[Holder]:
    """Those that still write to a deleted file of the store, of the holders last counted."""
    census = bench.checker.census
    lost = (holder for holder in census.holders if holder.deleted and _is_own(bench, holder.path))
    return lasting_deletions(replace(census, holders=tuple(lost)))


def overlaps_in(writes: Iterable[tuple[float, str]]) -> list[Overlap]:
    """Where one writer wrote between two writes of another that came with no long pause."""
    bursts: dict[str, list[list[float]]] = defaultdict(list)
    for moment, writer in sorted(writes):
        if bursts[writer] and moment - bursts[writer][-1][1] <= _PAUSE:
            bursts[writer][-1][1] = moment
        else:
            bursts[writer].append([moment, moment])
    spans: list[tuple[set[str], float, float]] = []
    longest, until = "", float("-inf")
    for start, end, writer in sorted((s, e, name) for name in bursts for s, e in bursts[name]):
        if start < until:
            if not spans or start > spans[-1][2]:
                spans.append((set(), start, start))
            names, first, last = spans[-1]
            names |= {longest, writer}
            spans[-1] = names, first, max(last, min(end, until))
        if end > until:
            longest, until = writer, end
    return [Overlap(tuple(sorted(names)), start, end) for names, start, end in spans]


def _writes(bench: Workbench) -> tuple[list[tuple[float, str]], bool]:
    """Write times with their writers, and whether they are those of only some entries."""
    selection = bench.checker.selection

    def named(numbers: Sequence[int]) -> list[tuple[float, str]]:
        timed = ((row.written_at, row.entry.writer) for row in bench.rows(numbers))
        return [(moment, writer) for moment, writer in timed if writer and moment is not None]

    ((first, last),) = selection.fetch(
        "SELECT (SELECT min(n) FROM entries), (SELECT max(n) FROM entries)"
    )
    if first is None:
        return [], False
    every = range(first, last + 1)
    sample = [*every[:: len(every) // _SAMPLED + 1], *every[-_SAMPLED // 5 :]]
    if not named(sample):
        return [], len(every) > _SAMPLED
    if len(every) <= _READ:
        return named(every), False
    numbers = {
        *selection.numbers_where(f"window NOT NULL OR base <= {LAST_FAULT} LIMIT {_READ}"),
        *(
            n
            for (n,) in selection.fetch(
                f"SELECT n FROM entries ORDER BY written DESC LIMIT {_READ}"
            )
        ),
    }
    return named(sorted(numbers)), True


def _open_files(bench: Workbench) -> OpenFiles:
    return writers_under([*bench.info.folders, *_index_files(bench)])


def _index_files(bench: Workbench) -> list[str]:
    index = bench.info.index
    return [index, *(os.path.realpath(index) + end for end in ("-wal", "-shm"))] if index else []


def _is_own(bench: Workbench, path: str) -> bool:
    """Programs delete their own scratch files while they use them, and that loses nothing."""
    database = path[:-4] if path.endswith(("-wal", "-shm")) else path
    if path in _index_files(bench) or bench.checker.selection.having("path", {path, database}):
        return True
    # The folder of an index is anyone's, and so is an origin.
    folders = () if bench.info.index else bench.info.folders
    return database != path and any(is_inside(path, folder) for folder in folders)


def _one_each(holders: Iterable[Holder]) -> list[Holder]:
    return list({holder.pid: holder for holder in holders}.values())


def _some(names: Iterable[str]) -> str:
    shown = list(names)
    if len(shown) > _NAMED:
        shown[_NAMED:] = [f"{len(shown) - _NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _holder_record(holder: Holder) -> dict[str, Any]:
    return {
        "pid": holder.pid,
        "name": json_output.text(holder.name),
        "user": json_output.text(holder.user),
        "path": json_output.text(holder.path),
        "certain": holder.certain,
    }
