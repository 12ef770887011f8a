"""Makes a plan, and words all that a person should know before applying it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from textual.content import Content

from inspector.model.plan import Plan, Remedy
from inspector.model.text import byte_size, count
from inspector.tui.repair.scopes import Scope
from inspector.tui.repair.switches import in_console_words
from inspector.tui.text import DOUBT, FAULT, MUTED, and_more, badge, from_home, say
from inspector.tui.widgets.prose import Paragraph, heading, labelled
from inspector.workbench.bench import Workbench
from inspector.workbench.repairs import ASKS, Review, describe_step, skips_by_reason

_LISTED, _SKIPS_LISTED, _LABEL = 200, 30, 12
_REMEDIES = {
    Remedy.RECOMPUTE: "given the right hash",
    Remedy.REFETCH: "fetched again",
    Remedy.EVICT: "evicted",
}


@dataclass(frozen=True)
class Proposal:
    scope: Scope
    plan: Plan
    review: Review
    command: str
    warnings: tuple[str, ...]

    @property
    def can_apply(self) -> bool:
        return bool(self.plan.actions) and not self.review.refusal

    @property
    def risk(self) -> tuple[str, str]:
        """The word that must be typed to confirm, and why. Both are empty if `y` will do."""
        actions, request = self.plan.actions, self.scope.request
        risks = {}
        if alone := sum(action.only_copy for action in actions):
            risks["evict"] = (
                f"It evicts {count(alone, 'only copy')}, which nothing can fetch again."
            )
        if request.accept and (asked := sum(action.verdict in ASKS for action in actions)):
            risks["accept"] = (
                f"It accepts {count(asked, 'changed or missing object')} as right. "
                "Real corruption there will no longer be reported."
            )
        if request.trust_origin and (unproven := sum(action.unproven for action in actions)):
            risks["trust"] = f"It takes {count(unproven, 'object')} for right without proof."
        return self.scope.word or next(iter(risks), ""), " ".join(risks.values())

    def outline(self) -> Content:
        remedies = Counter(action.remedy for action in self.plan.actions)
        parts = [f"{number:,} {_REMEDIES[remedy]}" for remedy, number in remedies.items()]
        entries = count(len(self.plan.actions), "entry")
        if len(remedies) == 1:
            return say(f"{entries} will be {_REMEDIES[next(iter(remedies))]}.", "bold")
        return say(f"{entries} will be repaired: {', '.join(parts)}.", "bold")

    def text(self) -> Iterator[Paragraph]:
        plan = self.plan
        if plan.actions:
            left = f" {len(plan.skipped):,} will be left alone." if plan.skipped else ""
            yield Content.assemble(self.outline(), left)
            download, kept = byte_size(plan.download_bytes), byte_size(plan.quarantine_bytes)
            yield say(
                f"{download} to download, {kept} to quarantine. Nothing is changed yet.", MUTED
            )
        else:
            why = "Nothing here can be repaired as it stands." if plan.skipped else ""
            yield say(why or "There is nothing to repair.", "bold")
        if self.review.refusal:
            yield say("X ", FAULT), say(self.review.refusal, f"bold {FAULT}")
        yield from ((say("! ", DOUBT), say(warning, DOUBT)) for warning in self.warnings)
        yield from self._steps()
        yield from self._skips()
        if plan.actions:
            yield from self._costs()

    def _steps(self) -> Iterator[Paragraph]:
        actions = self.plan.actions
        if actions:
            yield from heading("Steps")
        for action in actions[:_LISTED]:
            alone = say("  ONLY COPY" if action.only_copy else "", f"bold {FAULT}")
            yield badge(action.verdict, 17), Content.assemble(say(action.key), alone)
            for step in action.steps:
                yield say(" " * 17), say(from_home(describe_step(step)), MUTED)
        yield from and_more(len(actions), _LISTED)

    def _skips(self) -> Iterator[Paragraph]:
        if by_reason := skips_by_reason(self.plan):
            yield from heading("Left alone")
        for reason in sorted(by_reason, key=lambda reason: len(by_reason[reason]))[:_LISTED]:
            skips = by_reason[reason]
            yield say(in_console_words(reason), MUTED)
            yield from ((badge(skip.verdict, 17), say(skip.key)) for skip in skips[:_SKIPS_LISTED])
            yield from and_more(len(skips), _SKIPS_LISTED)

    def _costs(self) -> Iterator[Paragraph]:
        plan, review = self.plan, self.review
        hosts = f" from {', '.join(review.hosts)}" if review.hosts else ""
        free = "" if review.free_bytes is None else f", with {byte_size(review.free_bytes)} free"
        place = f" in {from_home(review.quarantine)}{free}" if review.quarantine else ""
        yield from heading("What it takes")
        yield labelled("download", byte_size(plan.download_bytes) + hosts, _LABEL)
        yield labelled("quarantine", byte_size(plan.quarantine_bytes) + place, _LABEL)
        for command in plan.commands[:_SKIPS_LISTED]:
            yield labelled("afterwards", command, _LABEL)
        if self.command:
            yield labelled("command", self.command, _LABEL)


def propose(bench: Workbench, scope: Scope) -> Proposal:
    request, warnings = scope.request, []
    if not bench.is_checked:
        warnings.append("The check has not finished, so this plan may leave faults out.")
    plan, query = bench.repairs.plan(request), request.query
    timeless = replace(query, since=None, until=None, windows=frozenset(), untimed=True)
    if query.selects_time and (untimed := bench.count(timeless)):
        warnings.append(
            f"No write time is known for {count(untimed, 'entry')}, which may be just as bad and "
            "will stay. To take those too, filter by written:unknown and mark them."
        )
    command = bench.repairs.command(request) if plan.actions else ""
    return Proposal(scope, plan, bench.repairs.review(plan), command, (*warnings, *plan.warnings))
