from inspector.cache import VerifiedCache
from tests.support.http_origin import Reply, ScriptedOrigin
from tests.support.scenes import payload, put, put_json, sha256

OBJECTS = {f"{number}.bin": payload(str(number)) for number in range(8)}


def stage():
    put_json("c/index.json", {k: {"sha256": sha256(put(f"c/{k}", v))} for k, v in OBJECTS.items()})


def test_without_an_origin_it_says_what_it_could_not_measure(cli):
    stage()
    put("c/0.bin", b"rotten")

    found = cli("benefit", "c", "--format", "json").json

    assert (found["worth_keeping"], found["miss_seconds"], found["hit_rate"]) == (None, None, None)
    assert (found["bad"], found["checked"]) == (1, 8)
    assert "cost of a miss: name an --origin" in cli("benefit", "c").out


def test_a_miss_is_a_real_download_and_only_the_sample_is_downloaded(cli):
    stage()
    with ScriptedOrigin(OBJECTS, default=Reply(latency=0.05)) as origin:
        args = ("--origin", origin.url, "--sample", "2", "--format", "json")
        found = cli("benefit", "c", *args).json

    assert found["miss_seconds"] >= 0.05  # the origin's own delay is a floor
    assert (found["sample"], found["checked"], len(set(origin.asked("GET")))) == (2, 2, 2)


def test_the_verified_cache_counts_its_hits(cli):
    data = OBJECTS["0.bin"]
    with ScriptedOrigin(OBJECTS) as origin:
        for _ in range(4):
            VerifiedCache("c").fetch(origin.url_of("0.bin"), expect=f"sha256:{sha256(data)}")

    found = cli("benefit", "c", "--format", "json").json

    assert (found["hit_rate"], found["bytes_saved"]) == (0.75, 3 * len(data))
