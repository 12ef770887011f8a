"""Step 1 of a repair asks what to repair."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from textual.widgets import OptionList

from inspector.tui.dialogs import Dialog
from inspector.tui.repair.scopes import Scope
from inspector.tui.repair.switches import SWITCH_KEYS, switch_lines, switched
from inspector.tui.text import MUTED, say
from inspector.tui.widgets.menu import Menu
from inspector.tui.widgets.prose import Prose
from inspector.workbench.repairs import Request


class Choose(Dialog[tuple[Scope, Request]]):
    """It answers with a scope, and a request that holds only the switches."""

    BINDINGS = SWITCH_KEYS

    def __init__(self, scopes: Sequence[Scope], chosen: Scope, switches: Request) -> None:
        hints = (
            ("↑↓", "choose"),
            ("enter", "see the plan"),
            ("e a o t", "switch"),
            ("esc", "cancel"),
        )
        super().__init__("What do you want to repair?", *hints, step="step 1 of 3")
        self._scopes, self._switches = scopes, switches
        self._menu = Menu(*(say(scope.title) for scope in scopes))
        self._first = scopes.index(chosen)
        self._about, self._boxes = Prose(id="about"), Prose(switch_lines(switches))
        self.body = [self._menu, self._about, self._boxes]

    def on_mount(self) -> None:
        self._menu.highlighted = self._first

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self._about.show([say(self._scopes[event.option_index].about, MUTED)])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.answer((self._scopes[event.option_index], self._switches))

    def action_switch(self, key: str) -> None:
        self._switches = switched(self._switches, key)
        self._boxes.show(switch_lines(self._switches))


def with_switches(scope: Scope, switches: Request) -> Scope:
    request = replace(
        scope.request,
        evict_only=scope.request.evict_only or switches.evict_only,
        only_copies=scope.request.only_copies or switches.only_copies,
        accept=scope.request.accept | switches.accept,
        trust_origin=switches.trust_origin,
    )
    return replace(scope, request=request)
