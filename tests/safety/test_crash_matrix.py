"""SIGKILL for the real `repair --yes` and `undo --yes`. With -s, the tests print their counts."""

import itertools
import json
import os
import select
import shutil
import signal
import time
from collections import Counter

import pytest

from tests.safety.processes import at_journal_points, dying_at, run, start
from tests.safety.scene import EVICT, Scene, hashes_under, temporary_files
from tests.support.seeds import dice

pytestmark = pytest.mark.usefixtures("no_waiting", "no_syncs")

CASES = {
    "text-evict": ("json", {"drop-record", "quarantine-file"}),
    "text-refetch": ("manifest", {"put-file", "put-record"}),
    "text-refetch-copying": ("csv", {"put-file", "put-record"}),
    "sqlite-evict": ("sqlite", {"drop-record", "quarantine-file"}),
    "sqlite-blobs": ("blobs", {"put-blob", "put-record"}),
}
COMMANDS = ("repair", "undo")
MOMENTS = int(os.environ.get("CRASH_MOMENTS", 20))
"""For each case and command."""


class Trial:
    """Stages one case again and again, has `command` killed, and holds what is left to account."""

    def __init__(self, request, case, command):
        self.cli, self.command = request.getfixturevalue("cli"), command
        self.folder = request.getfixturevalue("tmp_path") / "trial"
        self.state = request.getfixturevalue("state")
        self.form, self.evicting = CASES[case][0], "evict" in case
        self.options = (*(EVICT if self.evicting else ()), "--yes")
        self.kept = [self.state]
        if "copying" in case:
            self.kept.append(os.path.join(request.getfixturevalue("other_disk"), "kept"))
            self.options += ("--quarantine", self.kept[-1])
        self.seen = Counter()

    def stage(self):
        """The arguments of the command to be killed."""
        for folder in (self.folder, *self.kept):
            shutil.rmtree(folder, ignore_errors=True)
        self.scene = scene = Scene(self.folder, self.form)
        self.old, self.exactly_old = scene.entries(), scene.exactly()
        self.new = scene.repaired(evicted=self.evicting)
        self.repair = ("repair", *scene.args, *self.options)
        self.undo = ("undo", scene.index, "--yes")
        if self.command == "repair":
            return self.repair
        self.cli(*self.repair)
        return self.undo

    def account(self, *, by_resume):
        scene, cli = self.scene, self.cli
        self._require_old_or_new()
        ending = self._last_ending()
        self.seen[ending] += 1
        check = cli("check", *scene.args, "--format", "json", exits=None)
        assert check.code in (0, 1), check.err
        assert ("Repair 1 was interrupted" in check.err) == (ending == "killed")
        if ending == "not begun":
            assert scene.exactly() == self.exactly_old
            cli(*self.repair)
        elif ending == "killed" and by_resume:
            resumed = cli("repair", *scene.args, "--resume", exits=None)
            assert resumed.code == (self.command == "undo"), resumed.out + resumed.err
        if self._last_ending() == "finished":
            assert scene.entries() == self.new
            assert temporary_files(scene.store, *self.kept) == []
        if self._last_ending() != "undone":
            cli(*self.undo)
        assert scene.exactly() == self.exactly_old
        left = temporary_files(scene.store, *self.kept)
        assert [path for path in left if "windows.json" not in path] == []

    def _require_old_or_new(self):
        now = self.scene.entries()  # raises if the index is absent or torn
        assert now.keys() == self.old.keys()
        for key, (record, data) in now.items():
            assert record in (self.old[key][0], self.new[key][0]), key
            assert data in (self.old[key][1], self.new[key][1]), key
            assert data or not record or not self.old[key][1], f"{key} is listed, and gone"
        if self.form != "blobs":
            old_bytes = {data for _, data in self.old.values() if data}
            assert old_bytes <= hashes_under(self.scene.store, *self.kept)

    def _last_ending(self):
        for journal in self.state.glob("stores/*/runs/1/journal.jsonl"):
            last = json.loads(journal.read_text().split("\n")[-2])
            return last["state"] if last["line"] == "ended" else "killed"
        return "not begun"


@pytest.mark.parametrize("case", CASES)
def test_the_cases_hold_every_kind_of_step(cli, tmp_path, case):
    form, kinds = CASES[case]
    options = EVICT if "evict" in case else ()
    cli("repair", *Scene(tmp_path, form).args, *options, "--save-plan", "plan.json")
    actions = json.loads((tmp_path / "plan.json").read_text())["plan"]["actions"]
    assert {step["step"] for action in actions for step in action["steps"]} == kinds


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("by_resume", [True, False], ids=["resume", "undo"])
def test_a_killed_command_is_reported_and_can_be_finished(request, command, by_resume):
    trial = Trial(request, "text-refetch", command)
    run(*trial.stage(), before=dying_at("before settled"), exits=-signal.SIGKILL)
    trial.account(by_resume=by_resume)
    assert trial.seen == {"killed": 1}


def test_a_repair_killed_while_it_saves_its_plan_leaves_no_temporary_file(request):
    def die_at_the_rename():
        replace = os.replace

        def dying(source, target):
            if str(target).endswith("plan.json"):
                os.kill(os.getpid(), signal.SIGKILL)
            replace(source, target)

        os.replace = dying

    trial = Trial(request, "text-evict", "repair")
    run(*trial.stage(), before=die_at_the_rename, exits=-signal.SIGKILL)
    trial.account(by_resume=False)


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("case", CASES)
def test_a_kill_at_every_journal_point_loses_nothing(request, case, command):
    trial = Trial(request, case, command)
    for point in itertools.count():
        if run(*trial.stage(), before=dying_at(point), exits=None).code != -signal.SIGKILL:
            break
        # So the points before and after each line get both ways of finishing, in turn.
        trial.account(by_resume=point % 4 in (1, 2))
    print(f"\n{case} {command}: {point} points, {dict(trial.seen)}")
    assert trial.seen["killed"] >= 8


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("case", CASES)
def test_a_kill_at_seeded_moments_loses_nothing(request, case, command):
    trial, chance = Trial(request, case, command), dice(f"{case} {command}")
    span = 60.0
    for number in range(MOMENTS):
        share = (number + chance.random()) / MOMENTS
        while took := _kill_after(trial.stage(), span * share):
            span = took
        trial.account(by_resume=chance.random() < 0.5)
    print(f"\n{case} {command}: {MOMENTS} moments, {dict(trial.seen)}")
    assert trial.seen["killed"] >= MOMENTS // 4


def _kill_after(args, seconds):
    """Kill it so long after its first journal point. If it ends sooner, the seconds it took."""
    heard, told = os.pipe()

    def tell(point):
        if point in ("before planned", "before began", "after ended"):
            os.write(told, b".")
        if point == "after ended":
            signal.pause()

    process = start(*args, before=lambda: at_journal_points(tell))
    os.close(told)
    with open(heard, "rb", buffering=0) as pipe:
        assert pipe.read(1), process.err
        began = time.monotonic()
        ended = select.select([pipe], [], [], seconds)[0]
        took = time.monotonic() - began
        process.signal().wait(-signal.SIGKILL)
    return took if ended else None
