"""The borders between conclusions, where a real process cannot be made to fail on cue."""

import pytest

from inspector.probes.roundtrip.conclusion import RealStore, reasons, untested
from inspector.probes.roundtrip.experiment import Results, Stage, Through
from inspector.probes.roundtrip.identity import EngineFacts, Identity
from inspector.probes.roundtrip.worker import Trip

GOOD = Trip("log", 10, "good")
ONCE = Trip("log", 10, "a", failure="it differs", received="z")
ALWAYS = ONCE._replace(lasting=True)
CROSSED = ONCE._replace(received="good")
WHERE = {"new": (False, 1), "copy": (True, 1), "isolated": (False, 4), "shared": (True, 4)}


def conclude(through, failures, engine=None):
    stages = [
        Stage(way, *WHERE[name], (GOOD, *(failures.get(name, ()) if way is through else ())))
        for way in (Through.DIRECT, Through.ENGINE)
        for name in WHERE
    ]
    return [reason.conclusion for reason in reasons(Results(stages), RealStore(), engine)]


@pytest.mark.parametrize("through", [Through.DIRECT, Through.ENGINE])
@pytest.mark.parametrize("where", WHERE)
def test_one_cured_failure_is_transient_wherever_it_falls(through, where):
    assert conclude(through, {where: [ONCE]}) == ["transient"]


@pytest.mark.parametrize(
    ("through", "failures", "conclusion"),
    [
        (Through.ENGINE, {"shared": [CROSSED]}, "concurrency"),
        (Through.ENGINE, {"shared": [ONCE, ONCE]}, "concurrency"),
        (Through.DIRECT, {"shared": [ALWAYS]}, "concurrency"),
        (Through.ENGINE, {"isolated": [CROSSED], "shared": [CROSSED]}, "concurrency"),
        (Through.ENGINE, {"copy": [ALWAYS]}, "store"),
        (Through.DIRECT, {"new": [ALWAYS]}, "disk"),
        (Through.ENGINE, dict.fromkeys(WHERE, (ONCE, ONCE)), "engine"),
        (Through.ENGINE, dict.fromkeys(["copy", "isolated", "shared"], (ONCE, ONCE)), "engine"),
        (Through.ENGINE, dict.fromkeys(["new", "shared"], (ONCE, ONCE)), "engine"),
        (Through.DIRECT, dict.fromkeys(WHERE, (ONCE, ONCE)), "disk"),
    ],
)
def test_the_pattern_of_failures_names_one_cause(through, failures, conclusion):
    assert conclude(through, failures) == [conclusion]


def test_an_unexpected_engine_is_a_fault_and_a_changed_one_is_not():
    now, before = (Identity("/bin/engine", 1, 0, digest, 0) for digest in "ab")

    assert conclude(None, {}, EngineFacts("engine", now, "b", None)) == ["engine"]
    assert conclude(None, {}, EngineFacts("engine", now, None, before)) == []


def test_what_the_engine_declined_to_store_is_named_as_untested():
    binary = Trip("binary", 10, "b", stored=False)
    alone = Stage(Through.ENGINE, False, 1, (GOOD, binary))
    shared = Stage(Through.ENGINE, True, 4, (GOOD._replace(stored=False), binary))

    kinds, stages = untested(Results([alone, shared]), RealStore(), engine_left_out=False)

    assert kinds.endswith(": binary.")
    assert "1 stage" in stages
