import hashlib

import pytest

from inspector.content.dos2unix import BY_BLOCK, BY_FILE, Dos2UnixHasher
from inspector.content.multipart import PartedHasher, likely_part_sizes
from tests.support.scenes import payload

MIB = 1 << 20


def fed(hasher, data, step):
    for start in range(0, len(data), step):
        hasher.update(memoryview(data)[start : start + step])
        hasher.hexdigest()  # asking must not disturb it
    return hasher.hexdigest()


@pytest.mark.parametrize("size", [1, 999, 1000, 1001, 3000])
@pytest.mark.parametrize("step", [7, 1000, 5000])
def test_parts_are_hashed_the_same_however_the_bytes_arrive(size, step):
    data = payload("parts", size)
    joined = b"".join(hashlib.md5(data[at : at + 1000]).digest() for at in range(0, size, 1000))

    assert fed(PartedHasher("md5", 1000), data, step) == hashlib.md5(joined).hexdigest()


def test_only_part_sizes_that_give_so_many_parts_are_tried():
    assert likely_part_sizes(20 * MIB, 3, told=7 * MIB) == [7 * MIB]
    assert likely_part_sizes(20 * MIB, 3, told=20 * MIB)[0] == 8 * MIB
    assert likely_part_sizes(20 * MIB, 4)[0] == 5 * MIB
    assert likely_part_sizes(2, 5) == []


@pytest.mark.parametrize("step", [1, 5, 512, 9999])
@pytest.mark.parametrize(
    ("data", "is_text"),
    [(b"ab\r\n\r\r\n" * 200 + b"\r", True), (b"a\r\n", True), (b"\xff\xfe\r\n" * 300, False)],
)
def test_the_old_hash_changes_line_ends_in_text_alone(data, is_text, step):
    hashed = data.replace(b"\r\n", b"\n") if is_text else data

    assert fed(Dos2UnixHasher(), data, step) == hashlib.md5(hashed).hexdigest()


def test_the_old_hash_takes_each_block_apart():
    across, binary = b"x" * (MIB - 1) + b"\r\n", bytes(MIB)

    assert fed(Dos2UnixHasher(), across, 70_000) == hashlib.md5(across).hexdigest()
    for algorithm, tail in ((BY_FILE, b"a\r\n"), (BY_BLOCK, b"a\n")):
        found = fed(Dos2UnixHasher(algorithm), binary + b"a\r\n", 70_000)
        assert found == hashlib.md5(binary + tail).hexdigest()
