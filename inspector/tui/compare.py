"""Compares entries with the origin, and asks first if that reads from their sources."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from inspector.model.errors import UsageError
from inspector.model.text import count, mask_urls
from inspector.model.verdict import Verdict
from inspector.tui.context import Context
from inspector.tui.dialogs import Choice, Confirm
from inspector.tui.text import say
from inspector.tui.widgets.prose import labelled
from inspector.workbench.bench import Workbench

_HOSTS_NAMED = 6


async def choose_and_compare(context: Context, listed: Sequence[int]) -> None:
    """Compare the marked entries. With none marked, offer the current one or all `listed`."""
    numbers: Sequence[int] | None = list(context.marks)
    if not numbers and (row := context.current_row()):
        numbers = [row.number]
        if len(listed) > 1 and not context.bench.settings.origin:
            everything = f"All {count(len(listed), 'entry')} in the table"
            choices = [(f"This entry: {row.key}", numbers), (everything, listed)]
            numbers = await context.ask(Choice("Compare with the origin", [], choices))
    if numbers:
        await compare(context, numbers)


async def compare(context: Context, numbers: Sequence[int], why: str = "") -> None:
    bench, entries = context.bench, count(len(numbers), "entry")
    if not (bench.settings.origin or bench.settings.online):
        if not (hosts := await context.jobs.run(lambda: _source_hosts(bench, numbers))):
            raise UsageError(
                "No source is recorded to compare with.",
                hint="Open the store again with --origin FOLDER_OR_URL.",
            )
        more = ", and others" if len(hosts) > _HOSTS_NAMED else ""
        text = [
            say(f"{why}This reads {entries} from the recorded source. It changes nothing."),
            labelled("reads from", ", ".join(hosts[:_HOSTS_NAMED]) + more, 12),
        ]
        if not await context.ask(Confirm("Compare?", text, "compare")):
            return
    context.tell(f"Comparing {entries} with the origin.")
    context.tell(await context.jobs.run(lambda: _recheck(bench, numbers)))


def _source_hosts(bench: Workbench, numbers: Sequence[int]) -> list[str]:
    sources = (mask_urls(row.entry.source or "") for row in bench.rows(numbers))
    return sorted({_host_of(source) for source in sources if source})


def _host_of(source: str) -> str:
    return source.split("/")[2].rpartition("@")[2] if "://" in source else "this machine"


def _recheck(bench: Workbench, numbers: Sequence[int]) -> str:
    """Returns the sentence that says what was found."""
    bench.recheck(numbers, online=not bench.settings.origin, wait=True)
    if len(numbers) == 1 and (row := next(bench.rows(numbers), None)):
        return f"Compared: {row.verdict}. {row.finding.detail}"
    verdicts = Counter(row.verdict for row in bench.rows(numbers))
    counts = (f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict])
    return f"Compared: {', '.join(counts) or 'nothing is left of them'}."
