"""Many writers, two languages, and one format that lasts."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from inspector.cache import VerifiedCache, read_stats
from tests.cache.writers import CLIENT, DATA, HERE, Writer, files, hash_of, held, node, sql
from tests.cache.writers import outcomes as logged
from tests.support.http_origin import Reply

SAMPLE = HERE / "sample-v1"
IN_SAMPLE = [
    ("reports/é.txt", {"version": "7"}, "written by Python\n"),
    (
        "https://me:pw@example.org/b.txt?sig=1",
        {"expect": hash_of(b"written by TypeScript\n")},
        "written by TypeScript\n",
    ),
]


def in_node(root, body, *values):
    """What `body` returns, given `cache` and `values`."""
    program = (
        f"import {{ VerifiedCache }} from '{(CLIENT / 'dist/index.js').as_uri()}';"
        "const cache = new VerifiedCache(process.argv[1]), values = JSON.parse(process.argv[2]);"
        f"console.log(JSON.stringify(await (async () => {{ {body} }})()));"
    )
    command = node("--input-type=module", "-e", program, root, json.dumps(values))
    return json.loads(subprocess.check_output(command))


def read_in_node(root, wanted):
    body = """const texts = [];
        for (const [id, pin] of values) texts.push(await (await cache.get(id, pin)).readBytes());
        return texts.map(String);"""
    return in_node(root, body, *wanted)


def read_in_python(root, wanted):
    return [VerifiedCache(root).get(name, **pin).read_bytes().decode() for name, pin, _ in wanted]


READERS = [read_in_python, pytest.param(read_in_node, marks=pytest.mark.slow)]


@pytest.mark.slow
def test_eight_writers_that_make_the_cache_at_once_lose_and_mix_nothing(origin, root, cli):
    rounds = 15
    origin.objects |= {f"{n}": f"{n};".encode() * 9000 for n in range(rounds)}
    origin.default = Reply(headers={"ETag": '"the same for all"'})
    programs = [[sys.executable, HERE / "crowd.py"], node(HERE / "crowd.mjs")] * 4
    with ExitStack() as stack:
        writers = [
            stack.enter_context(
                subprocess.Popen(
                    [*program, root, origin.url, f"w{number}", str(rounds)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                )
            )
            for number, program in enumerate(programs)
        ]
        ready = [writer.stdout.readline() for writer in writers]
        for writer in writers:
            writer.stdin.close()
        assert ready == [b"ready\n"] * 8
    assert [writer.returncode for writer in writers] == [0] * 8

    found = {row["object_id"]: row["bytes"] for row in held(root)}
    own = {f"w{w}/{n}": f"w{w}/{n};".encode() * 9000 for w in range(8) for n in range(rounds)}
    assert found.pop("contested") in own.values()
    assert {name: found.pop(name) for name in own} == own
    fetched = [(name.partition("#")[0], data) for name, data in found.items()]
    assert sorted(fetched) == sorted(
        (f"{origin.url}{n}", origin.objects[f"{n}"]) for n in range(rounds)
    )
    stats = read_stats(root)
    assert (stats.hits + stats.misses, stats.damaged) == (8 * rounds, 0)
    assert logged(root) == ["stored"] * (16 * rounds + stats.misses)
    assert (files(root, "tmp"), len(files(root, "objects"))) == ([], 9 * rounds)
    assert cli("check", root, "--format", "json").json["windows"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "order", [("python", "typescript"), ("typescript", "python")], ids="-".join
)
def test_each_language_hits_what_the_other_fetched(origin, root, cli, order):
    origin.objects |= dict.fromkeys(["é b", "dated", "hashed"], DATA)
    origin.default = Reply(headers={"ETag": '"1"'})
    origin.always("dated", Reply(headers={"Last-Modified": "Sun, 01 Mar 2015 02:14:00 GMT"}))
    asked = [
        [origin.url.replace("://", "://me:pw@") + "é b?q=é#part"],
        [origin.url_of("dated")],
        [origin.url_of("hashed"), "--expect", hash_of(DATA).upper()],
    ]

    for language in order:
        assert [Writer(language, root, cli).read(*args) for args in asked] == [DATA] * 3

    assert (len(origin.asked("GET")), read_stats(root).hits) == (3, 3)


@pytest.mark.slow
def test_each_language_gets_what_the_other_put_and_makes_the_same_tables(tmp_path):
    wanted = [*IN_SAMPLE, ("🙂 'x'\n", {"version": "é"}, "")]
    for name, pin, text in wanted:
        VerifiedCache(tmp_path / "py").put(name, text.encode(), **pin)
    body = "for (const [id, pin, text] of values) await cache.put(id, Buffer.from(text), pin);"
    in_node(tmp_path / "ts", f"{body} return 0;", *wanted)

    texts = [text for _, _, text in wanted]
    assert read_in_node(tmp_path / "py", wanted) == texts
    assert read_in_python(tmp_path / "ts", wanted) == texts
    assert tables(tmp_path / "py") == tables(tmp_path / "ts")


def tables(root):
    assert sql(root, "PRAGMA journal_mode") == [{"journal_mode": "wal"}]
    rows = sql(root, "SELECT sql FROM sqlite_master WHERE sql NOT NULL ORDER BY name")
    return [row["sql"].split() for row in rows]


@pytest.fixture
def sample(root):
    shutil.copytree(SAMPLE / "objects", root / "objects")
    with closing(sqlite3.connect(root / "verified-cache.db")) as db:
        db.executescript((SAMPLE / "index.sql").read_text(encoding="utf-8"))
    return root


@pytest.mark.parametrize("read", READERS)
def test_the_sample_of_version_1_can_be_read(sample, read):
    assert read(sample, IN_SAMPLE) == [text for _, _, text in IN_SAMPLE]


def test_the_sample_checks_clean_and_has_the_tables_that_are_made_today(sample, cli, tmp_path):
    report = cli("check", sample, "--format", "json").json

    assert (report["counts"], len(report["windows"])) == ({"ok": 2}, 1)
    assert tables(sample) == tables(VerifiedCache(tmp_path / "new").path)
