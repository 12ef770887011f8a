"""What every store promises. A store joins with a function in `staged/`."""

import pytest

from inspector.model.entry import Trait
from inspector.model.query import Query
from inspector.model.verdict import FAULTS
from inspector.stores.base import WHOLE_STORE, StoreOptions
from inspector.stores.common.listed_files import is_inside
from inspector.stores.detect import open_store
from inspector.triage.catalog.columns import pack, unpack_entry
from inspector.workbench.bench import Workbench
from inspector.workbench.settings import Settings
from tests.support.cli import until
from tests.support.scenes import snapshot
from tests.support.staged import stagers

STAGERS = stagers()


@pytest.fixture(params=STAGERS)
def staged(request, tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.triage.held_faults.MOMENT", 0.01)  # no owner is at work here
    return STAGERS[request.param](tmp_path)


def contents(staged, tmp_path):
    return staged.contents() if staged.contents else snapshot(tmp_path)


def test_it_is_recognised_and_describes_itself_the_same_each_time(staged):
    store = open_store(str(staged.path), StoreOptions(has_origin=bool(staged.origin)))
    entries = list(store.entries())

    assert store.kind == staged.kind
    assert staged.victim in {entry.key for entry in entries}
    assert len({entry.id for entry in entries}) == len(entries)
    assert list(store.entries()) == entries
    assert [unpack_entry(pack(entry)) for entry in entries] == entries
    for entry in entries:
        assert entry in store.entries_of(entry.part or WHOLE_STORE)
        assert all(isinstance(value, str) for value in store.describe(entry).values())
    victim = next(entry for entry in entries if entry.key == staged.victim)
    places = [*store.info.folders, *filter(None, [store.info.index])]
    holds_bytes = victim.path and not victim.traits & Trait.OBSERVED
    assert not holds_bytes or any(is_inside(victim.path, place) for place in places)


def test_a_healthy_store_raises_no_alarm(staged, cli):
    ran = cli("check", *staged.args, "--all", "--format", "json")

    assert {entry["verdict"] for entry in ran.json["entries"]} == {"ok"}
    assert ran.json["windows"] == []


def test_looking_finds_the_damage_and_changes_nothing(staged, cli, tmp_path):
    staged.damage()
    before = snapshot(tmp_path, times=True)

    assert cli.verdicts(*staged.args, exits=1)[staged.victim] in FAULTS
    assert staged.victim in cli("explain", *staged.args, staged.victim, exits=1).out
    cli("repair", *staged.args)
    cli("report", *staged.args)

    assert snapshot(tmp_path, times=True) == before


@pytest.mark.parametrize("manner", [(), ("--evict-only", "--only-copies")], ids=["mend", "evict"])
def test_repair_cures_it_and_undo_restores_every_byte(staged, cli, tmp_path, manner):
    staged.damage()
    before = contents(staged, tmp_path)
    origin = staged.origin and snapshot(staged.origin, times=True)
    repair = ("repair", *staged.args, *staged.repair_options, *manner, "--yes")
    if staged.check_only:
        cli(*repair, exits=1)
        assert contents(staged, tmp_path) == before
        return

    cures = staged.eviction_cures or not manner
    cli(*repair, exits=0 if cures else 1)
    assert contents(staged, tmp_path) != before, "the repair did nothing, so undo proves nothing"
    after = cli("check", *staged.args, exits=None)
    assert after.code == (0 if cures else 1) or (after.code == 2 and not staged.path.exists())
    cli("undo", staged.path, "--yes")

    assert contents(staged, tmp_path) == before
    assert origin == (staged.origin and snapshot(staged.origin, times=True))


def test_the_watcher_sees_the_damage(staged):
    settings = Settings(str(staged.path), origin=staged.origin and str(staged.origin))
    with Workbench(settings) as bench:
        live = bench.go_live()
        until(lambda: bench.is_checked)
        assert (live.mode, bench.summary().faults) == ("LIVE", 0)

        staged.damage()

        faults = Query(verdicts=FAULTS)
        until(lambda: staged.victim in {row.key for row in bench.rows(bench.select(faults))})
