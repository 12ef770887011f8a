"""Short tasks beside the main screen: compare with the origin, copy, save a report."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from inspector.model.errors import UsageError
from inspector.model.query import Query
from inspector.model.text import count, mask_urls, printable
from inspector.model.typed_times import local_time
from inspector.model.verdict import FAULTS, Verdict
from inspector.tui.access import console_of, jobs_of
from inspector.tui.pages.provenance import provenance_text
from inspector.tui.screens.choice import Choice
from inspector.tui.screens.confirm import Confirm
from inspector.tui.screens.form import Form, Question
from inspector.tui.text import say
from inspector.tui.widgets.prose import labelled
from inspector.workbench.postmortem import incident_report
from inspector.workbench.views import Row

if TYPE_CHECKING:
    from inspector.tui.screens.main import MainScreen

_HOSTS_NAMED = 6


class Actions:
    def __init__(self, main: MainScreen) -> None:
        self._main, self._bench = main, main.bench
        self._app, self._jobs = console_of(main), jobs_of(main)

    async def compare(self, row: Row | None = None) -> None:
        """With no `row`: the marked entries, or else a choice."""
        if numbers := [row.number] if row else await self._to_compare():
            await self._compare(numbers, "")

    async def compare_faults(self) -> None:
        numbers = await self._jobs.run(lambda: self._bench.select(Query(verdicts=FAULTS)))
        await self._compare(numbers, "A repair needs the right bytes, which only the source has. ")

    async def _compare(self, numbers: Sequence[int], why: str) -> None:
        settings, entries = self._bench.settings, count(len(numbers), "entry")
        online = not settings.origin
        if online and not settings.online:
            if not (hosts := await self._jobs.run(lambda: self._sources(numbers))):
                raise UsageError(
                    "No source is recorded to compare with.",
                    hint="Open the store again with --origin FOLDER_OR_URL.",
                )
            more = ", and others" * (len(hosts) > _HOSTS_NAMED)
            text = [
                say(f"{why}This reads {entries} from the recorded source. It changes nothing."),
                labelled("reads from", ", ".join(hosts[:_HOSTS_NAMED]) + more, 12),
            ]
            if not await self._app.push_screen_wait(Confirm("Compare?", text, "compare")):
                return
        self._app.tell(f"Comparing {entries} with the origin.")
        self._app.tell(await self._jobs.run(lambda: self._compared(numbers, online)))

    async def _to_compare(self) -> Sequence[int]:
        table = self._main.table
        if len(self._main.marks):
            return list(self._main.marks)
        if not (row := table.current):
            return []
        if self._bench.settings.origin or len(table.numbers) == 1:
            return [row.number]
        choices: list[tuple[str, Sequence[int]]] = [
            (f"This entry: {row.key}", [row.number]),
            (f"All {count(len(table.numbers), 'entry')} in the table", table.numbers),
        ]
        return (
            await self._app.push_screen_wait(Choice("Compare with the origin", [], choices)) or []
        )

    def _sources(self, numbers: Sequence[int]) -> list[str]:
        sources = (mask_urls(row.entry.source or "") for row in self._bench.rows(numbers))
        return sorted({_host_of(source) for source in sources if source})

    def _compared(self, numbers: Sequence[int], online: bool) -> str:
        self._bench.recheck(numbers, online=online, wait=True)
        verdicts = Counter(row.verdict for row in self._bench.rows(numbers))
        if len(numbers) == 1 and (row := next(self._bench.rows(numbers), None)):
            return f"Compared: {row.verdict}. {row.finding.detail}"
        counts = (f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict])
        return f"Compared: {', '.join(counts) or 'nothing is left of them'}."

    def copy(self, lines: Iterable[str], what: str) -> None:
        self._app.copy_to_clipboard("\n".join(map(printable, lines)))
        self._app.tell(f"Sent {what} to the terminal's clipboard. If it refuses, e saves a report.")

    async def copy_proof(self, row: Row) -> None:
        known = await self._jobs.run(lambda: self._bench.provenance(row))
        lines = (
            "".join(part.plain for part in (one if isinstance(one, tuple) else [one]))
            for one in provenance_text(known, self._bench.settings.zone)
        )
        self.copy([row.key, *lines], "the proof")

    async def save_report(self) -> None:
        name = local_time(time.time(), self._bench.settings.zone, "incident-%Y%m%d-%H%M%S.md")
        folder = "~" if self._is_watched(name) or not os.access(".", os.W_OK) else "."
        form = Form(
            "Save an incident report",
            "Markdown for a postmortem: the headline, the windows, the evidence and the repairs.",
            [Question("File", f"{folder}/{name}")],
            self._report_path,
            verb="save",
        )
        if path := await self._app.push_screen_wait(form):
            await self._jobs.run(lambda: self._write_report(path), writes=True)
            self._app.tell(f"Saved the report as {path}")

    def _report_path(self, typed: str) -> str:
        path = os.path.abspath(os.path.expanduser(typed))
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already.", hint="Give a new file's name.")
        if not os.access(os.path.dirname(path), os.W_OK):
            raise UsageError(f"Cannot write in {os.path.dirname(path)}.", hint="Choose another.")
        if self._is_watched(path):
            raise UsageError("That is inside the store or its origin.", hint="Choose elsewhere.")
        return path

    def _is_watched(self, path: str) -> bool:
        target = self._bench.repairs.target
        folders = (
            os.path.join(os.path.realpath(one), "") for one in target.folders + target.origins
        )
        # A store whose root is / would leave nowhere to write.
        return os.path.realpath(path).startswith(tuple(one for one in folders if one != "/"))

    def _write_report(self, path: str) -> None:
        text = incident_report(self._bench)
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
        self._app.session.reports.append(path)


def _host_of(source: str) -> str:
    return source.split("/")[2].rpartition("@")[2] if "://" in source else "this machine"
