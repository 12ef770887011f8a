import hashlib
import json

import pytest

from tests.support.scenes import payload, put, put_json, sha256

NAMES = ("a.bin", "b.bin", "c.bin", "d.bin")
SHAPES = {
    "named": lambda sums: [{"path": k, "sha256": v} for k, v in sums.items()],
    "unnamed": lambda sums: {k: {"hash": v} for k, v in sums.items()},
    "bare": lambda sums: sums,
    "upper case": lambda sums: {k: {"checksum": v.upper()} for k, v in sums.items()},
    "tagged": lambda sums: {k: {"digest": f"sha256:{v}"} for k, v in sums.items()},
    "stated": lambda sums: {k: {"algo": "sha256", "hash": v} for k, v in sums.items()},
}
ARGS = ("agent/cache.json", "--origin", "backups")


@pytest.fixture
def sums(tmp_path):
    return {name: sha256(put(tmp_path / "backups" / name, payload(name))) for name in NAMES}


@pytest.mark.parametrize("digits", [12, 16, 32])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_shortened_hash_is_checked_and_stays_as_short(cli, tmp_path, sums, shape, digits):
    right = {name: whole[:digits] for name, whole in sums.items()}
    half = sha256(payload("b.bin")[:8192])[:digits]
    put_json(index := tmp_path / ARGS[0], SHAPES[shape](right | {"b.bin": half}))

    for said in ((), ("--algorithm", "sha256")):
        verdicts = cli.verdicts(*ARGS, *said, exits=1)
        assert verdicts == dict.fromkeys(NAMES, "ok") | {"b.bin": "poisoned"}
    cli("repair", *ARGS, "--yes")

    assert json.loads(index.read_text()) == SHAPES[shape](right)


def test_one_hash_that_is_cut_among_whole_ones_confirms_nothing(cli, tmp_path, sums):
    put_json(tmp_path / ARGS[0], SHAPES["named"](sums | {"b.bin": sums["b.bin"][:16]}))
    assert cli.verdicts(*ARGS, exits=3)["b.bin"] == "unverifiable"


def test_the_advice_to_name_the_algorithm_leads_somewhere(cli, tmp_path, sums):
    put_json(tmp_path / ARGS[0], {name: sha256(name.encode())[:16] for name in NAMES})
    assert "--algorithm" in cli("check", *ARGS, exits=3).out
    assert set(cli.verdicts(*ARGS, "--algorithm", "sha256", exits=1).values()) == {"mismatch"}


def test_a_whole_md5_is_not_taken_for_the_start_of_a_sha256(cli, tmp_path, sums):
    put_json(tmp_path / ARGS[0], {name: hashlib.md5(payload(name)).hexdigest() for name in NAMES})
    assert "--algorithm md5" in cli("check", *ARGS, "--algorithm", "sha256", exits=2).err


def test_a_whole_hash_outranks_a_short_one_with_a_plainer_name(cli, tmp_path, sums):
    records = [{"path": k, "hash": "abcdef012345", "tar_sha256": v} for k, v in sums.items()]
    put_json(tmp_path / ARGS[0], records)
    cli("check", *ARGS)


@pytest.mark.parametrize("size", [8, 12, 16])
@pytest.mark.parametrize("cut", [False, True], ids=["digest_size", "cut"])
def test_both_kinds_of_short_blake2b_are_told_apart(cli, tmp_path, sums, size, cut):
    made = {name: hashlib.blake2b(payload(name), digest_size=64 if cut else size) for name in NAMES}
    records = {name: {"blake2b": each.hexdigest()[: size * 2]} for name, each in made.items()}
    put_json(tmp_path / ARGS[0], records)
    cli("check", *ARGS)
