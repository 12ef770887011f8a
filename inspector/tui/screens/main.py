"""What the keys of the main screen do. Whatever is not needed at the start is imported late."""

from __future__ import annotations

from collections.abc import Coroutine, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import Binding, BindingType

from inspector.model.query import Query
from inspector.model.verdict import FAULTS
from inspector.tui.access import console_of, jobs_of, why_no_repair
from inspector.tui.commands import COMMANDS, Command
from inspector.tui.jobs import FAILURES
from inspector.tui.overview import Overview
from inspector.tui.screens.board import Board

if TYPE_CHECKING:
    from inspector.tui.actions import Actions
    from inspector.tui.repair.wizard import Wizard


class MainScreen(Board):
    # With priority each key acts before the next is routed, as a slow link sends them in a bunch.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, command.action, priority=not command.action.startswith("app."))
        for command in COMMANDS
        for key in command.keys.split()
    ]
    _last_marked: int | None = None

    def commands(self) -> Iterator[Command]:
        writable = not why_no_repair(self.bench)
        return (command for command in COMMANDS if writable or not command.writes)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.focused is not self.filter_bar.field or action in ("explain", "back")

    async def perform(self, command: Command) -> None:
        self.set_focus(self.table)
        await self.app.run_action(command.action, self)

    def attempt(self, action: Coroutine[Any, Any, object]) -> None:
        """Run it beside the screen, and show a refusal instead of raising it."""

        async def guarded() -> None:
            try:
                await action
            except FAILURES as error:
                console_of(self).tell(error, bad=True)

        self.run_worker(guarded())

    @property
    def wizard(self) -> Wizard:
        from inspector.tui.repair.wizard import Wizard

        return Wizard(self)

    @property
    def actions(self) -> Actions:
        from inspector.tui.actions import Actions

        return Actions(self)

    def opened(self, overview: Overview) -> None:
        if overview.interrupted and not why_no_repair(self.bench):
            self.attempt(self.wizard.offer_recovery(overview.interrupted))

    def action_repair(self) -> None:
        self.attempt(self.wizard.repair())

    def action_evict_before(self) -> None:
        self.attempt(self.wizard.evict_before())

    def action_clear_store(self) -> None:
        self.attempt(self.wizard.clear_store())

    def action_resume(self) -> None:
        self.attempt(self.wizard.resume())

    def action_undo(self) -> None:
        self.attempt(self.wizard.undo())

    def action_history(self) -> None:
        from inspector.tui.screens.history import HistoryScreen

        self.app.push_screen(HistoryScreen(self))

    def action_timeline(self) -> None:
        from inspector.tui.screens.timeline import TimelineScreen

        self.app.push_screen(TimelineScreen(self))

    def action_explain(self) -> None:
        from inspector.tui.screens.entry import EntryScreen

        if self.focused is self.filter_bar.field:
            self.keep_filter()
        elif row := self.table.current:
            self.app.push_screen(EntryScreen(self, row))

    def action_activity(self) -> None:
        from inspector.tui.screens.activity import ActivityScreen

        self.app.push_screen(ActivityScreen(self))

    def action_about(self) -> None:
        from inspector.tui.pages.about import about_page

        self.app.push_screen(about_page(self))

    def action_payload(self) -> None:
        from inspector.tui.pages.payload import payload_page

        if row := self.table.current:
            self.app.push_screen(payload_page(self, row))

    def action_audit(self) -> None:
        from inspector.tui.pages.audit import audit_page

        self.app.push_screen(audit_page(self))

    def action_help(self) -> None:
        from inspector.tui.pages.help import help_page

        self.app.push_screen(help_page(self))

    def action_compare(self) -> None:
        self.attempt(self.actions.compare())

    def action_copy(self) -> None:
        if row := self.table.current:
            self.attempt(self.actions.copy_proof(row))

    def action_copy_key(self) -> None:
        if row := self.table.current:
            self.actions.copy([row.key], "the key")

    def action_report(self) -> None:
        self.attempt(self.actions.save_report())

    def action_check_again(self) -> None:
        self.check_again()
        console_of(self).tell("Checking every entry again.")

    def action_pause(self) -> None:
        self.pause(not self.status.paused)

    def action_filter(self) -> None:
        self.filter_bar.edit()

    def action_faults_only(self) -> None:
        self.change_view(replace(self.view, faults_only=not self.view.faults_only))

    def action_sort(self) -> None:
        self.change_view(self.view.next_sort())

    def action_reverse(self) -> None:
        self.change_view(self.view.sorted_by(self.view.order))

    def action_back(self) -> None:
        if self.view.is_filtered or self.focused is self.filter_bar.field:
            self.set_focus(self.table)
            self.filter_by("")
            self.change_view(replace(self.view, text="", typed=Query(), faults_only=False))
        else:
            self.marks.clear()
            self._marks_changed()

    def action_window(self, step: int) -> None:
        ids = [window.id for window in sorted(self.bench.windows(), key=lambda w: w.start)]
        if not ids:
            console_of(self).tell("This store has no windows. Press t to make one.")
            return
        texts = ["", *(f"window:{window}" for window in ids)]
        place = texts.index(self.view.text) if self.view.text in texts else 0
        self.filter_by(texts[(place + step) % len(texts)])

    def action_fault(self, step: int) -> None:
        self.attempt(self._go_to_fault(step))

    async def _go_to_fault(self, step: int) -> None:
        numbers, cursor = self.table.numbers, self.table.cursor

        def find() -> int | None:
            faults = set(self.bench.select(Query(verdicts=FAULTS)))
            after, before = range(cursor + 1, len(numbers)), range(min(cursor, len(numbers)))
            places = chain(after, before) if step > 0 else chain(before[::-1], after[::-1])
            return next((numbers[at] for at in places if numbers[at] in faults), None)

        found = await jobs_of(self).run(find)
        if found is None:
            console_of(self).tell("No other fault is in this view.")
        elif (place := self.table.place_of(found, self.table.numbers)) is not None:
            self.table.move_to(place)

    def action_mark(self) -> None:
        if row := self.table.current:
            self.marks.put([row.number], row.number not in self.marks)
            self._last_marked = row.number
            self.table.action_step(1)
            self._marks_changed()

    def action_mark_range(self) -> None:
        table, last = self.table, self._last_marked
        start = None if last is None else table.place_of(last, table.numbers)
        if start is None:
            console_of(self).tell("Mark the first entry with space, move, then press v.")
            return
        first, final = sorted((start, table.cursor))
        self.marks.put(table.numbers[first : final + 1], True)
        self._marks_changed()

    def action_mark_all(self) -> None:
        numbers = self.table.numbers
        self.marks.put(numbers, not all(map(self.marks.__contains__, numbers)))
        self._marks_changed()

    def _marks_changed(self) -> None:
        self.table.refresh()
        self.show_standing()
