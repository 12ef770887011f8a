"""What came of a repair or an undo, as checked afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from inspector.model.run import ActionResult, Outcome
from inspector.model.text import count
from inspector.model.verdict import FAULTS, Verdict
from inspector.tui.screens.dialog import Dialog
from inspector.tui.text import DOUBT, FAULT, GOOD, MUTED, badge, cell, say
from inspector.tui.widgets.pager import Pager
from inspector.tui.widgets.prose import BLANK, Paragraph
from inspector.workbench.repairs import Aftermath

UNFINISHED = (Outcome.FAILED, Outcome.SKIPPED, Outcome.PENDING)
_LISTED = 200
_STYLES = {Outcome.DONE: GOOD, Outcome.UNDONE: GOOD, Outcome.FAILED: FAULT}
_LEFT_OVER = {
    Outcome.FAILED: "failed",
    Outcome.SKIPPED: "skipped",
    Outcome.PENDING: "not reached",
}


class Then(Enum):
    UNDO = auto()
    RETRY = auto()


def result_line(
    result: ActionResult, verdicts: Mapping[str, Verdict] | None, width: int
) -> Content:
    """With `verdicts`, also what the entry is now."""
    outcome = cell(result.outcome, 9, _STYLES.get(result.outcome, DOUBT))
    if verdicts is None:
        ending = Content.assemble(cell(result.remedy, 11), cell(f"was {result.verdict}", 18, MUTED))
    else:
        now = verdicts.get(result.entry_id)
        after = badge(now, 14) if now else cell("evicted", 14, MUTED)
        before = Content.assemble(badge(result.verdict, 12), (" → ", MUTED))
        ending = Content.assemble(before if result.outcome is not Outcome.UNDONE else "", after)
    return Content.assemble(outcome, cell(result.key, width - 10 - ending.cell_length), " ", ending)


def result_lines(
    results: Sequence[ActionResult], verdicts: Mapping[str, Verdict] | None, width: int
) -> Iterator[Paragraph]:
    """Whatever went wrong comes first."""
    for result in sorted(results, key=lambda result: not result.detail)[:_LISTED]:
        yield result_line(result, verdicts, width)
        if result.detail:
            yield say(" " * 9), say(result.detail, MUTED)
    if len(results) > _LISTED:
        yield say(f"and {len(results) - _LISTED:,} more", MUTED)


class Result(Dialog[Then]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "leave"),
        Binding("u,z", "then('u')"),
        Binding("r", "then('r')"),
    ]

    def __init__(self, aftermath: Aftermath, *, undone: bool) -> None:
        run, self._offers = aftermath.run, {}
        hints = [("enter", "close")]
        if not undone and run.count(*UNFINISHED):
            self._offers["r"] = Then.RETRY
            hints.append(("r", f"retry {count(run.count(*UNFINISHED), 'entry')}"))
        if not undone and aftermath.undo_command:
            self._offers["u"] = Then.UNDO
            hints.append(("u", "undo"))
        super().__init__(f"Undo of repair {run.id}" if undone else f"Repair {run.id}", *hints)
        self._aftermath, self._undone, self._reader = aftermath, undone, Pager()

    def body(self) -> ComposeResult:
        yield self._reader

    def on_mount(self) -> None:
        self._reader.show(self._text(min(self.app.size.width - 10, 86)))

    def _text(self, width: int) -> Iterator[Paragraph]:
        aftermath = self._aftermath
        yield self._undo_outline() if self._undone else self._repair_outline()
        yield BLANK
        yield from result_lines(aftermath.run.results, aftermath.verdicts, width)
        if aftermath.undo_command and not self._undone:
            yield from (BLANK, say("To undo it later, from a shell:", MUTED))
            yield say(aftermath.undo_command)

    def _repair_outline(self) -> Content:
        run, verdicts = self._aftermath.run, self._aftermath.verdicts
        done = [result for result in run.results if result.outcome is Outcome.DONE]
        troubles = [f"{run.count(o):,} {word}" for o, word in _LEFT_OVER.items() if run.count(o)]
        if still := sum(verdicts.get(result.entry_id) in FAULTS for result in done):
            troubles.append(f"{still:,} still at fault")
        if troubles:
            told = f"Repaired {len(done):,} of {len(run.results):,}: {', '.join(troubles)}."
            return say(told, f"bold {DOUBT}")
        return say(f"Repaired {count(len(done), 'entry')}, and checked again.", f"bold {GOOD}")

    def _undo_outline(self) -> Content:
        run = self._aftermath.run
        restored = f"Restored {count(run.count(Outcome.UNDONE), 'entry')}"
        if left := run.count(Outcome.LEFT, Outcome.DONE):
            return say(f"{restored}, and left {left:,}.", f"bold {DOUBT}")
        return say(f"{restored} to the state before the repair.", f"bold {GOOD}")

    def action_then(self, key: str) -> None:
        if key in self._offers:
            self.answer(self._offers[key])
