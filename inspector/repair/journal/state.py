"""Replays a journal's lines into the state of its run, for a repair, a resume or an undo."""

from __future__ import annotations

from inspector.model.run import ActionResult, Outcome, Run, RunState
from inspector.repair.journal import lines
from inspector.repair.journal.lines import Change, Move, Part


class JournalState:
    def __init__(self, header: lines.Header, length: int) -> None:
        self.header = header
        self.length = length
        """The bytes of the lines that are whole."""
        self.actions: tuple[lines.ActionSummary, ...] = ()
        self.outcomes: dict[int, tuple[Outcome, str]] = {}
        self.undoing = False
        self.ended: lines.Ended | None = None
        self.unsettled: lines.Announced | None = None
        """These changes were announced, and the journal does not yet say which were made."""
        self.last_number = 0
        self.made: list[Change] = []
        """Every change that was made, reversals too, in order."""
        self.batches: list[list[Change]] = []
        """The changes that were made going forward, as they were announced together."""
        self.in_force: dict[int, dict[int, Part]] = {}
        """For each forward change, by its number, the parts that were not reversed, by action."""
        self.rewritten: dict[int, lines.Fingerprint] = {}
        """What each rewrite left in its index file, allowing for parts that were reversed since."""
        self.last_move: dict[str, Move] = {}
        """For each path, the last move going forward."""
        self.listed_before: float | None = None
        self.index_stamp = ""

    def add(self, line: lines.Line, length: int) -> None:
        self.length += length
        match line:
            case lines.Planned():
                self.actions = line.actions
            case lines.Began():
                self.undoing, self.ended = line.undoing, None
            case lines.Announced():
                self.unsettled = line
                self.last_number = max(self.last_number, *(c.number for c in line.changes))
            case lines.Settled():
                self._settle(line)
            case lines.Shared():
                for number, part in line.parts:
                    self.in_force[number][part.action] = part
            case lines.Decided():
                self.outcomes.update((at, (outcome, why)) for at, outcome, why in line.outcomes)
            case lines.Ended():
                self.ended = line

    def _settle(self, line: lines.Settled) -> None:
        announced, self.unsettled = self.unsettled or lines.Announced(()), None
        numbers, void = set(line.made), set(line.void)
        made = [change for change in announced.changes if change.number in numbers]
        self.made += made
        if forward := [change for change in made if change.undoes is None]:
            self.batches.append(forward)
        for change in made:
            parts = [part for part in change.parts if (change.number, part.action) not in void]
            if change.undoes is None:
                self.in_force[change.number] = {part.action: part for part in parts}
                if isinstance(change, Move):
                    self.last_move[change.path] = change
            else:
                void.update((change.undoes, part.action) for part in parts)
            if isinstance(change, Move) and change.book:
                if change.undoes is None:
                    self.rewritten[change.number] = change.after
                elif self.rewritten[change.undoes] == change.before:
                    self.rewritten[change.undoes] = change.after
        for number, action in void:
            self.in_force.get(number, {}).pop(action, None)
        if line.index_stamp:
            self.index_stamp, self.listed_before = line.index_stamp, announced.listed_before

    def outcome(self, action: int) -> Outcome:
        return self.outcomes[action][0] if action in self.outcomes else Outcome.PENDING

    def steps_in_force(self) -> dict[int, list[int]]:
        """For each action that has changed something, the steps that did."""
        steps: dict[int, list[int]] = {}
        for change in self.made:
            if change.undoes is None and not (isinstance(change, Move) and change.scaffold):
                for part in self.in_force[change.number].values():
                    steps.setdefault(part.action, []).append(part.step)
        return steps

    def result(self, action: int) -> ActionResult:
        summary = self.actions[action]
        outcome, why = self.outcomes.get(action, (Outcome.PENDING, "It was not reached."))
        return ActionResult(
            summary.entry_id, summary.key, summary.verdict, summary.remedy, outcome, why
        )

    def run(self, state: RunState, quarantine_bytes: int) -> Run:
        outcomes = {outcome for outcome, _ in self.outcomes.values()}
        if state is RunState.UNDONE and Outcome.LEFT in outcomes:
            # An action that was never reached ends as undone too, with nothing restored.
            changed = {part.action for change in self.made for part in change.parts}
            restored = any(self.outcome(action) is Outcome.UNDONE for action in changed)
            state = RunState.PARTLY_UNDONE if restored else RunState.NOT_UNDONE
        return Run(
            id=self.header.run,
            started_at=self.header.started_at,
            user=self.header.user,
            state=state,
            results=tuple(map(self.result, range(len(self.actions)))),
            quarantine=self.header.quarantine,
            quarantine_bytes=quarantine_bytes,
            ended_at=self.ended.at if self.ended else None,
            listed_before=self.listed_before,
            index_stamp=self.index_stamp,
        )
