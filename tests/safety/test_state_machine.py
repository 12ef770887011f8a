"""Damage, owner's writes, repairs, kills and undos in any order keep the promises."""

import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.safety.processes import dying_at, run
from tests.safety.scene import EVICT, FAULTY, SOUND, Scene, hashes_under, temporary_files
from tests.support.scenes import payload, put, rot, sha256, snapshot
from tests.support.seeds import examples

KEYS = st.sampled_from((SOUND[0], *FAULTY))
KILLS = st.sampled_from(["before settled", None, "after announced"]) | st.integers(1, 12)


class Life(RuleBasedStateMachine):
    def __init__(self, cli, folder, state):
        super().__init__()
        self.cli, self.folder, self.state = cli, folder, state
        self.writes = 0
        self.owners = {}
        """Entries as their owner last wrote them, until they are damaged."""
        self.killed = False
        self.to_restore = None
        """The store before the last repair, while nobody else has touched it."""

    @initialize(form=st.sampled_from(["json", "manifest", "sqlite"]))
    def stage(self, form):
        for folder in (self.folder, self.state):
            shutil.rmtree(folder, ignore_errors=True)
        self.scene = Scene(self.folder, form)
        self.args = (*self.scene.args, "--family", "content")
        self.owners = {key: self.scene.entries()[key] for key in SOUND}

    @rule(key=KEYS, removed=st.booleans())
    def damage(self, key, removed):
        if (path := self.scene.store / key).exists():
            path.unlink() if removed else rot(path, lambda data: data[::-1][1:] + b"?")
            self.owners.pop(key, None)
            self.to_restore = None

    @rule(key=KEYS)
    def write(self, key):
        self.writes += 1
        data = put(self.scene.origin / key, payload(f"write {self.writes}", 500))
        self.scene.owner_stores(key, data)
        self.owners[key], self.to_restore = (sha256(data),) * 2, None

    @precondition(lambda self: not self.killed)
    @rule(options=st.sampled_from([(), EVICT]), kill=KILLS)
    def repair(self, options, kill):
        before, runs = self.scene.exactly(), len(self._runs())
        self._do("repair", *self.args, *options, "--yes", kill=kill, exits=(0, 1))
        if len(self._runs()) > runs:
            self.to_restore = before
        if not kill and not options:
            for key, (record, held) in self.scene.entries().items():
                true = sha256((self.scene.origin / key).read_bytes())
                assert held == true or record != true, f"{key} was not refetched"

    @precondition(lambda self: self.killed)
    @rule(kill=KILLS)
    def resume(self, kill):
        self._do("repair", *self.args, "--resume", kill=kill, exits=(0, 1))
        if self._runs()[-1]["state"] == "undone":
            self.to_restore = None

    @precondition(lambda self: self._runs())
    @rule(kill=KILLS)
    def undo(self, kill):
        self._do("undo", self.scene.index, "--yes", kill=kill, exits=(0, 1, 2))
        if self.to_restore and not self.killed:
            assert self.scene.exactly() == self.to_restore
            self.to_restore = None

    def _runs(self):
        return self.cli("history", self.scene.index, "--format", "json").json["runs"]

    def _do(self, *args, kill, exits):
        origin = snapshot(self.scene.origin, times=True)
        held = {data for _, data in self.scene.entries().values() if data}
        ran = run(*args, before=dying_at(kill), exits=None) if kill else self.cli(*args, exits=None)
        assert ran.code in (*exits, -signal.SIGKILL), ran.out + ran.err
        assert ran.code != 2 or "left to undo" in ran.err, ran.err
        self.killed = any(one["state"] == "interrupted" for one in self._runs())
        assert ran.code == -signal.SIGKILL or not self.killed
        assert held <= hashes_under(self.scene.store, self.state), "bytes were lost"
        assert snapshot(self.scene.origin, times=True) == origin
        assert self.killed or temporary_files(self.scene.store, self.state) == []

    @invariant()
    def the_owners_data_stays(self):
        entries = self.scene.entries()
        assert {key: entries[key] for key in self.owners} == self.owners


@pytest.mark.slow
@pytest.mark.usefixtures("no_waiting", "no_syncs")
@pytest.mark.hypothesis
def test_any_order_of_events_keeps_the_promises(cli, tmp_path, state):
    run_state_machine_as_test(
        lambda: Life(cli, tmp_path / "life", state),
        settings=settings(
            examples(int(os.environ.get("MACHINE_LIVES", 15))),
            stateful_step_count=14,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
