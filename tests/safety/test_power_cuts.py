"""The power is cut under the real commands. With -s, the tests print their counts."""

import functools
import itertools
import math
import os
import signal

import pytest

from inspector.system import durable
from tests.safety.calls import intercepted, require_interception
from tests.safety.disks import Image, require_images, with_own_mounts
from tests.safety.trials import CELLS, trial_of
from tests.support.seeds import dice

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_waiting")]

# On one filesystem the journal's sync also commits the store's names, and hides a missing one.
APART = [("repair", "text-refetch"), ("undo", "text-refetch"), ("purge", "text-refetch")]
LAYOUTS = [
    *((*cell, "together") for cell in CELLS),
    *((*cell, "apart") for cell in APART),
    ("repair", "text-refetch-copying", "crowded"),
]
CUTS = int(os.environ.get("POWER_CUTS", 36))
"""In the middle of a command, over all layouts. The cuts after each command's end come on top."""


@pytest.fixture(autouse=True)
def _may_mount(tmp_path):
    require_images(tmp_path)
    require_interception()


@pytest.fixture
def trial(request, command, case):
    return trial_of(request, command, case)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("command", "case", "layout"), LAYOUTS)
@functools.partial(with_own_mounts, seconds=880)
def test_a_power_cut_loses_nothing(trial, command, case, layout, tmp_path, other_disk):
    disks = [Image(tmp_path / "first.img", tmp_path / "first")]
    if layout == "apart" or "copying" in case:
        disks.append(Image(tmp_path / "second.img", other_disk))
    trial.move(disks[0].folder / "trial", disks[layout == "apart"].folder / "state")
    if layout == "crowded":  # as a large repair does, it syncs whole filesystems
        durable._MOST_SINGLE_SYNCS = 1
    chance = dice(f"{command} {case} {layout}")

    moments = _moments(trial)
    ways = [
        list(itertools.compress(disks, way)) for way in itertools.product((0, 1), repeat=len(disks))
    ]
    possible = list(itertools.product(range(len(moments)), ways))
    cuts = chance.sample(possible, min(len(possible), math.ceil(CUTS / len(LAYOUTS))))
    cuts += [(None, []), (None, disks)]
    failures = []
    for moment, busy in cuts:
        ran, passed = _cut_at(moment, trial, disks, busy)
        try:
            assert ran.code == (0 if moment is None else -signal.SIGKILL), ran.out + ran.err
            assert moment is not None or trial.is_done(), "what was reported is not durable"
            trial.recover(by_resume=chance.random() < 0.5)
        except Exception as error:
            where = "the end" if moment is None else f"call {moment}, {passed[-1]}"
            failures.append(f"at {where}, busy {[d.folder.name for d in busy]}: {error!r:.400}")
    print(f"\n{command} {case} {layout}: {len(cuts)} cuts, {len(failures)} failed")
    assert not failures, "\n".join([f"{len(failures)} of {len(cuts)} cuts failed", *failures[:5]])


@pytest.mark.parametrize(("command", "case"), [("fetch", "used-cache")])
@with_own_mounts
def test_a_cut_between_promotion_and_record_strands_no_object(trial, tmp_path, command, case):
    disk = Image(tmp_path / "disk.img", tmp_path / "disk")
    trial.move(disk.folder / "trial", disk.folder / "state")
    promotion = [call.kind for call in _moments(trial)].index("rename")
    _, passed = _cut_at(promotion + 1, trial, [disk], busy=[disk])
    assert "/objects/" in passed[-1].path
    trial.recover(by_resume=False)


def _moments(trial):
    calls = []
    intercepted(trial.stage(), trial.folders, calls.append)
    return [call for call in calls if not call.is_the_checks]


def _cut_at(moment, trial, disks, busy):
    """Cut just before that call, or after the end. On `busy` disks another file is synced first."""
    passed = []

    def cut():
        for disk in busy:
            disk.sync_another_file()
        for disk in disks:
            disk.cut()

    def visit(call):
        if call.is_the_checks:
            return None
        passed.append(call)
        if len(passed) - 1 != moment:
            return None
        cut()
        return "kill"

    args = trial.stage()
    for disk in disks:
        disk.sync()
    ran = intercepted(args, [disk.folder for disk in disks], visit)
    if ran.code != -signal.SIGKILL:
        cut()
    for disk in disks:
        disk.restart()
    return ran, passed


@with_own_mounts
def test_a_cut_loses_what_was_not_synced(tmp_path):
    disk = Image(tmp_path / "disk.img", tmp_path / "disk")
    (disk.folder / "named").write_bytes(b"bytes")
    disk.sync_another_file()
    (disk.folder / "unnamed").write_bytes(b"bytes")
    disk.cut()
    disk.restart()
    assert {path.name: path.read_bytes() for path in disk.folder.glob("*named")} == {"named": b""}
