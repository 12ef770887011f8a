"""Step 2 of a repair shows the plan, before anything is written."""

from __future__ import annotations

from dataclasses import replace

from textual.binding import Binding

from inspector.tui.context import Context
from inspector.tui.dialogs import Confirm, Dialog
from inspector.tui.jobs import FAILURES
from inspector.tui.repair.proposal import Proposal, propose
from inspector.tui.repair.scopes import Scope
from inspector.tui.repair.switches import SWITCH_KEYS, switch_lines, switched
from inspector.tui.text import FAULT, MUTED, say
from inspector.tui.widgets.prose import BLANK, Pager, Paragraph, Prose


class ReviewPlan(Dialog[Proposal]):
    """It answers only with a proposal that has been confirmed."""

    DEFAULT_CLASSES = "large"
    BINDINGS = [
        *SWITCH_KEYS,
        Binding("enter", "confirm"),
        Binding("c", "copy"),
    ]

    def __init__(self, context: Context, scope: Scope) -> None:
        super().__init__(f"The plan. {scope.title}", step="step 2 of 3")
        self.context, self._scope = context, scope
        self._proposal: Proposal | None = None
        self._pager, self._boxes = Pager(), Prose(id="switches")
        self.body = [self._pager, self._boxes]

    def on_mount(self) -> None:
        self._plan()

    def _plan(self) -> None:
        self._proposal = None
        self._pager.show([say("Planning. Nothing is changed yet.", MUTED)])
        self._boxes.show(switch_lines(self._scope.request, brief=True))
        self.keys.show(("esc", "back"))
        self.run_worker(self._planned(self._scope), exclusive=True)

    async def _planned(self, scope: Scope) -> None:
        try:
            proposal = await self.context.jobs.run(lambda: propose(self.context.bench, scope))
        except FAILURES as error:
            self._pager.show([say(str(error), FAULT)])
            return
        self._proposal = proposal
        self._pager.show(proposal.text())
        go_on = [("enter", "go on")] if proposal.can_apply else []
        copy = [("c", "copy as a command")] if proposal.command else []
        self.keys.show(*go_on, ("↑↓", "scroll"), *copy, ("esc", "back"))

    def action_switch(self, key: str) -> None:
        self._scope = replace(self._scope, request=switched(self._scope.request, key))
        self._plan()

    def action_copy(self) -> None:
        if self._proposal and self._proposal.command:
            self.app.copy_to_clipboard(self._proposal.command)
            self.context.tell("Sent the command to the terminal's clipboard.")

    def action_confirm(self) -> None:
        if not (self.is_active and (proposal := self._proposal) and proposal.can_apply):
            return
        word, risk = proposal.risk
        text: list[Paragraph] = [proposal.outline()]
        text += [say(risk, FAULT)] if risk else []
        if hosts := proposal.review.hosts:
            text.append(say(f"It downloads from {', '.join(hosts)}."))
        text += [BLANK, say("What is removed or rewritten is kept, so the repair can be undone.")]
        question = Confirm("Apply this repair?", text, "repair", word=word, step="step 3 of 3")
        self.app.push_screen(question, lambda agreed: self.answer(proposal) if agreed else None)
