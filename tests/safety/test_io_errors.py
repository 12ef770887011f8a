"""The first, second, third... call that changes a disk fails with EIO, until a run gets through."""

import os
import re

import pytest

from tests.safety.calls import intercepted, require_interception
from tests.safety.trials import CELLS, trial_of
from tests.support.seeds import dice

pytestmark = pytest.mark.usefixtures("no_waiting")

ERRORS = int(os.environ.get("IO_ERRORS", 4))
"""For each test, at seeded calls. 200 or more is enough to try every call."""


@pytest.fixture(autouse=True)
def _may_intercept():
    require_interception()


@pytest.mark.slow
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize(("command", "case"), CELLS)
def test_an_io_error_at_any_call_loses_nothing(request, command, case, lasting):
    trial, chance = trial_of(request, command, case), dice(f"{command} {case} {lasting}")
    calls = []
    ran, _ = _failing(trial, lambda _, call: calls.append(call))
    assert (ran.code, trial.is_done()) == (0, True), ran.out + ran.err
    numbers, failures = sorted(chance.sample(range(len(calls)), min(ERRORS, len(calls)))), []
    for number in numbers:
        ran, failed = _failing(trial, lambda at, _, n=number: at == n, lasting=lasting)
        assert failed, f"it made no call {number}"
        try:
            _account(trial, ran, by_resume=chance.random() < 0.5)
        except Exception as error:
            failures.append(f"at call {number}, {failed[0]}: {error!r:.600}")
    print(f"\n{command} {case}: {len(numbers)} of {len(calls)} calls, {len(failures)} failed")
    assert not failures, "\n".join([f"{len(failures)} of {len(numbers)} failed", *failures[:8]])


def test_an_undo_that_cannot_remove_a_folder_of_the_repairs_says_so(request):
    trial = trial_of(request, "undo", "text-refetch")
    ran, _ = _failing(trial, lambda _, call: call.kind == "rename" and call.path.endswith("-gone"))
    assert ran.code == 1
    _account(trial, ran, by_resume=False)


@pytest.mark.parametrize("name", ["plan.json", "runs"])
def test_a_repair_that_cannot_begin_says_so_and_is_not_in_the_history(request, cli, name):
    trial = trial_of(request, "repair", "text-evict")
    ran, _ = _failing(trial, lambda _, call: call.kind != "mkdir" and call.path.endswith(name))
    assert "Cannot start a journal" in ran.err
    assert "No repairs" in cli("history", trial.scene.index).out


def _failing(trial, chosen, *, lasting=False):
    """Fail the first call that is `chosen`, given its number. If `lasting`, all later ones too."""
    passed, failed = [], []

    def visit(call):
        # A check writes hundreds of pages in a row, and the first stands for the rest.
        repeated = call.is_the_checks and passed[-1:] == [call]
        if not repeated:
            passed.append(call)
        if lasting if failed else not repeated and chosen(len(passed) - 1, call):
            failed.append(call)
            return "fail"
        return None

    return intercepted(trial.stage(), trial.folders, visit), failed


def _account(trial, ran, *, by_resume):
    said = " ".join((ran.out + ran.err).split())
    trial.reopen()
    if ran.code == 0:
        assert trial.is_done(), f"it is not done, and says: {said}"
    else:
        assert ran.code in (1, 2), said
        assert re.search("Input/output error|disk I/O error", said), said
    trial.recover(by_resume=by_resume)
