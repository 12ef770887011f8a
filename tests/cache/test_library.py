import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from inspector.cache import MismatchError, VerifiedCache, read_stats
from inspector.model.errors import UsageError
from tests.cache.writers import DATA, OTHER, files, hash_of, held, is_empty, outcomes, sql
from tests.support.scenes import rot, snapshot


@pytest.fixture
def cache(root):
    return VerifiedCache(root)


def test_importing_and_using_it_loads_no_front_end(origin, root):
    program = (
        "import sys; from inspector.cache import VerifiedCache;"
        "assert not {'httpx', 'click', 'textual'} & set(sys.modules);"
        "VerifiedCache(sys.argv[1]).fetch(sys.argv[2]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, root, origin.url_of("a.bin")]

    loaded = [name.split(".") for name in subprocess.check_output(command, text=True).split()]

    assert ["textual"] not in loaded  # httpx itself loads click, where that is installed
    layers = {name[1] for name in loaded if name[0] == "inspector" and name[1:]}
    assert layers == {"cache", "origins", "content", "system", "model"}


@pytest.mark.parametrize(
    "form",
    [bytes, bytearray, io.BytesIO, lambda d: iter([d[:9], b"", d[9:]]), lambda d: lambda: [d]],
    ids=["bytes", "bytearray", "file", "iterator", "function"],
)
def test_what_was_put_is_found_by_its_hash_or_version_and_no_other(cache, form):
    cache.put("a", form(DATA), expect=hash_of(DATA), version="1")

    assert cache.get("a", expect=hash_of(DATA)).read_bytes() == DATA
    assert cache.get("a", version="1").read_bytes() == DATA
    assert cache.get("a", version="2") is None
    assert cache.get("a", expect=hash_of(OTHER), version="1") is None
    assert cache.get("b", version="1") is None


@pytest.mark.parametrize(
    ("name", "data", "given"),
    [
        ("a", DATA, {}),
        ("a", DATA, {"version": ""}),
        ("a", [DATA], {"version": "1"}),
        ("a", "text", {"version": "1", "size": 4}),
        ("", DATA, {"version": "1"}),
        ("a\udcff", DATA, {"version": "1"}),
    ],
    ids=["no pin", "empty version", "endless chunks", "text", "no id", "id is no text"],
)
def test_a_put_that_could_poison_is_refused(cache, root, name, data, given):
    with pytest.raises(UsageError):
        cache.put(name, data, **given)
    assert is_empty(root)


@pytest.mark.parametrize(("size", "outcome"), [(len(DATA) + 1, "cut"), (5, "rejected")])
def test_a_wrong_size_is_reported_in_fields(cache, root, size, outcome):
    with pytest.raises(MismatchError) as caught:
        cache.put("a", iter([DATA]), size=size, version="1")

    error = caught.value
    assert (error.what, error.expected, error.found) == ("size", str(size), str(len(DATA)))
    assert (outcomes(root), is_empty(root)) == ([outcome], True)


def test_the_callers_own_error_comes_back_as_it_is(cache, root):
    def chunks():
        yield DATA
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        cache.put("a", chunks(), expect=hash_of(DATA))
    assert (outcomes(root), is_empty(root)) == (["cut"], True)


def test_a_write_that_does_not_read_back_gets_one_retry(cache, root):
    faults = [True, False, True, True]

    def spoiled():
        yield DATA
        if faults.pop(0):
            rot(*files(root, "tmp"))

    assert cache.put("a", spoiled, expect=hash_of(DATA)).read_bytes() == DATA
    with pytest.raises(MismatchError, match="did not read back"):
        cache.put("b", spoiled, expect=hash_of(DATA))

    assert outcomes(root) == ["rejected", "stored", "rejected", "rejected"]
    assert [row["object_id"] for row in held(root)] == ["a"]


def test_a_record_that_does_not_read_back_is_not_kept(cache, root):
    sql(root, "CREATE TRIGGER t AFTER INSERT ON entries BEGIN UPDATE entries SET size = 1; END")

    with pytest.raises(MismatchError, match="record"):
        cache.put("a", DATA, version="1")
    assert is_empty(root)


def test_bytes_that_rot_after_the_hit_are_not_handed_out(cache, tmp_path):
    stored = cache.put("a", DATA, version="1")
    rot(stored.path)

    for use in (stored.read_bytes, lambda: stored.copy_to(tmp_path / "copy")):
        with pytest.raises(MismatchError):
            use()
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_replacing_a_version_frees_its_bytes_unless_they_are_shared(cache, root):
    for name, data in (("a", DATA), ("b", DATA), ("a", OTHER)):
        cache.put(name, data, version="1")
    assert [row["bytes"] for row in held(root)] == [DATA, OTHER]

    cache.put("b", OTHER, version="1")
    assert len(files(root, "objects")) == 1


def test_the_counters_can_be_read_without_a_write(cache, root):
    cache.get("a", version="1")
    cache.put("a", DATA, version="1")
    sql(root, "UPDATE entries SET started_at = finished_at - 1000")
    for _ in range(3):
        cache.get("a", version="1")
    before = snapshot(root, times=True)

    stats = read_stats(root)

    assert snapshot(root, times=True) == before
    assert (stats.entries, stats.hit_rate, stats.bytes_saved) == (1, 0.75, 3 * len(DATA))
    assert 2900 < stats.seconds_saved < 3000
    assert stats == cache.stats()


def test_the_log_forgets_old_successes_but_no_interruption(cache, root, monkeypatch):
    monkeypatch.setattr("inspector.cache.log._KEPT", 2)
    with pytest.raises(MismatchError):
        cache.put("a", iter([]), size=1, version="1")
    for version in "1234":
        cache.put("a", b"", version=version)

    assert outcomes(root) == ["cut", "stored", "stored"]


def test_threads_may_share_it_and_it_outlives_its_folder(cache, root):
    shutil.rmtree(root)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: cache.put(f"{n}", b"%d" % n, version="1"), range(16)))

    assert {int(row["bytes"]) for row in held(root)} == set(range(16))


def test_a_cache_made_anew_by_another_is_used_as_that_one_made_it(cache, root):
    shutil.rmtree(root)
    other = VerifiedCache(root)

    cache.put("https://host.invalid/a?x=1", DATA, version="1")
    assert other.get("https://host.invalid/a?x=1", version="1")

    shutil.rmtree(root)
    VerifiedCache(root, checksums_only=True)
    with pytest.raises(UsageError, match="only checksums"):
        cache.put("a", DATA, version="1")


def test_an_isolated_cache_is_private_and_goes_with_its_block(tmp_path):
    with VerifiedCache.isolated(tmp_path) as one, VerifiedCache.isolated(tmp_path) as two:
        one.put("a", DATA, version="1")
        assert (bool(one.get("a", version="1")), two.get("a", version="1")) == (True, None)

    assert list(tmp_path.iterdir()) == []
