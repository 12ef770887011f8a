import errno
import json
import shutil

import pytest
from watchdog.observers.api import BaseObserver

from inspector.workbench.bench import Workbench
from tests.support.console import LARGE, console, story
from tests.support.scenes import put, rot, sha256


def is_red(style):
    red, green, blue = style.color.get_truecolor()
    return red > 180 and red > 1.5 * green and red > 1.5 * blue


async def mark_one_and_rest_on_the_next(person):
    await person.presses("j", "space", sees="1 marked")
    return places(person)


def places(person):
    marked = [row.key for row in person.main.bench.rows(list(person.main.marks))]
    return marked, person.main.table.current and person.main.table.current.key


@pytest.mark.parametrize(("origin", "verdict"), [(True, "X damaged"), (False, "! stale")])
@story
async def test_a_file_damaged_from_outside_turns_red_with_no_key_pressed(cache, origin, verdict):
    async with console(cache.settings() if origin else cache.settings(origin=None)) as person:
        await person.sees("No fault found", "LIVE")
        assert not is_red(person.style_of("logs/d "))
        if origin:
            rot(cache.folder / "logs/d")
        else:
            (cache.folder / "logs/d").write_bytes(b"other")
        await person.sees(f"{verdict} logs/d")
        assert is_red(person.style_of("logs/d "))


@story
async def test_rows_inside_a_window_are_shaded_whatever_their_verdict(poisoned):
    async with console(poisoned.settings()) as person:
        assert "W1" in person.line_with("db/whole")
        shade = person.style_of("db/whole").bgcolor
        assert person.style_of("db/cut-2").bgcolor == shade != person.style_of("db/a").bgcolor


@story
async def test_marks_and_cursor_stay_with_their_entries_while_the_store_changes(cache):
    async with console(cache.settings(), LARGE) as person:
        before = await mark_one_and_rest_on_the_next(person)
        assert before == (["db/b"], "logs/c")

        rot(cache.folder / "mail/f")
        await person.until(lambda: person.main.table.cursor == 3, "the fault sort first")
        assert places(person) == before

        del cache.records["db/a"]
        cache.add("db/new")
        cache.save()
        await person.sees("removed db/a", "added db/new", "ok db/new")
        assert places(person) == before

        copy = shutil.copytree(cache.folder, cache.folder.with_name("copy"))
        shutil.rmtree(cache.folder)
        await person.sees("NOT WATCHING", "may be out of date")
        copy.rename(cache.folder)
        await person.sees("LIVE")
        rot(cache.folder / "logs/d")
        await person.sees("X damaged logs/d", "X 2 damaged")
        assert places(person) == before


@story
async def test_an_entry_that_leaves_and_comes_back_is_marked_again(cache):
    async with console(cache.settings(), LARGE) as person:
        await mark_one_and_rest_on_the_next(person)
        record = cache.records.pop("db/b")
        cache.save()
        await person.sees("removed db/b")
        await person.no_longer_sees("1 marked")
        cache.records["db/b"] = record
        cache.save()
        await person.sees("* . ok db/b")


@pytest.mark.slow
@story
async def test_a_burst_of_ten_thousand_writes_hides_no_fault_and_moves_nothing(cache):
    async with console(cache.settings(origin=None), LARGE) as person:
        before = await mark_one_and_rest_on_the_next(person)
        with cache.index.open("a") as index:
            for number in range(10_000):
                data = put(cache.folder / f"burst/{number}", f"object {number}")
                digest = sha256(b"other" if number == 17 else data)
                index.write(json.dumps({"path": f"burst/{number}", "sha256": digest}) + "\n")
        await person.until(lambda: ". 10,005 ok" in person.text, "the burst end", timeout=60)
        await person.sees("! mismatch burst/17")
        assert places(person) == before
        await person.presses("l", sees="Live activity")
        assert any("burst/17 " in line.plain for line in person.main.context.activity.lines(100))


@story
async def test_with_inotify_exhausted_it_polls_and_the_header_says_so(cache, monkeypatch):
    def exhausted(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", exhausted)
    async with console(cache.settings()) as person:
        await person.sees("POLLING", "inotify watch limit reached")
        assert "POLLING" in person.lines[0]
        rot(cache.folder / "db/b")
        await person.sees("X damaged db/b")


@story
async def test_a_paused_view_stands_still_and_then_catches_up(cache):
    async with console(cache.settings()) as person:
        await person.presses("p", sees=["PAUSED", "p resume"])
        rot(cache.folder / "db/b")
        await person.until(lambda: person.main.bench.summary().faults, "the check find it")
        await person.pilot.pause(0.4)
        assert "damaged" not in person.text
        await person.presses("p", sees="X damaged db/b")


@story
async def test_earlier_results_show_at_once_with_their_age(poisoned):
    with Workbench(poisoned.settings()) as bench:
        bench.check()
    async with console(poisoned.settings(), checked=False, held=True) as person:
        await person.sees("As of", "The cache is at fault", "CHECKED")
        assert "s ago" in person.line_with("db/cut-2")
        person.check_may_begin.set()
        await person.waits_for_the_check()
        await person.no_longer_sees(" ago")
