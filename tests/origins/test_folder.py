import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.origins.base import (
    ObjectAbsentError,
    ObjectChangingError,
    OriginError,
    OriginUnreachableError,
)
from inspector.origins.folder import CHUNK, FolderOrigin


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "backups"
    for name in ("db/dump.tar", "dump.tar", "a b/é.bin", "back\\slash"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


@pytest.fixture
def origin(root):
    return FolderOrigin(str(root))


def read(origin, address):
    with origin.open(str(address)) as transfer:
        return b"".join(transfer.chunks)


@pytest.mark.parametrize(
    ("key", "source", "found"),
    [
        ("db/dump.tar", None, "db/dump.tar"),
        ("./db//dump.tar", None, "db/dump.tar"),
        ("db/../dump.tar", None, "dump.tar"),
        (".\\db\\dump.tar", None, "db/dump.tar"),
        ("back\\slash", None, "back\\slash"),
        ("C:\\data\\db\\dump.tar", None, "db/dump.tar"),
        ("/srv/prod/db/dump.tar", None, "db/dump.tar"),
        ("https://example.invalid/v1/a%20b/%C3%A9.bin?sig=1", None, "a b/é.bin"),
        ("s3://bucket/db/dump.tar", None, "db/dump.tar"),
        ("9f86d081", "https://example.invalid/db/dump.tar", "db/dump.tar"),
        ("dump.tar", "https://example.invalid/db/dump.tar", "dump.tar"),
        ("lost/dump.tar", None, "lost/dump.tar"),
        ("lost/dump.tar", "/prod/lost/dump.tar", "lost/dump.tar"),
    ],
)
def test_a_key_finds_its_file(origin, root, key, source, found):
    assert origin.locate(key, source) == str(root / found)


def test_a_lost_file_of_this_folder_is_not_taken_for_its_namesake(origin, root):
    lost = str(root / "lost/dump.tar")
    assert origin.locate(lost, None) == lost
    assert origin.locate(lost, "https://example.invalid/lost/dump.tar") == lost


@pytest.mark.parametrize("key", ["../x", "db/../../x", "..\\x", "", ".", "a\0b", "\ud800"])
def test_a_key_that_names_nothing_inside_has_no_address(origin, key):
    assert origin.locate(key, None) is None


@pytest.mark.hypothesis
def test_no_key_or_source_leads_outside(origin, root):
    words = ["..", "/", "\\", ".", "%2e%2e", "%2f", "db", "file://", "http://h/", str(root), "C:"]
    texts = st.lists(st.sampled_from(words), max_size=8).map("".join)

    @given(texts, st.none() | texts)
    def holds(key, source):
        address = origin.locate(key, source)
        assert address is None or os.path.normpath(address).startswith(f"{root}/")

    holds()


def test_only_a_path_elsewhere_is_foreign(origin, root):
    (root.parent / "link").symlink_to(root)
    ours = [root / "x", (root / "a b/x").as_uri(), root.parent / "link/x", f"file:{root}/x"]
    unlike = ["https://example.invalid/x", "s3://bucket/x", "db/x"]
    foreign = [f"{root}-old/x", root / "../x", "file:///prod/x", "file://nas/x", "D:\\x"]
    assert [each for each in ours + unlike + foreign if origin.is_foreign(str(each))] == foreign


@pytest.mark.parametrize("size", [0, 1, CHUNK, 2 * CHUNK + 1])
def test_a_file_is_described_and_read_in_bounded_chunks(origin, root, size):
    data, path = random.Random(size).randbytes(size), root / "x"
    path.write_bytes(data)
    with origin.open(str(path)) as transfer:
        chunks = list(transfer.chunks)
    status = path.stat()
    assert b"".join(chunks) == data
    assert all(0 < len(chunk) <= CHUNK for chunk in chunks)
    assert transfer.info == origin.stat(str(path))
    assert (transfer.info.size, transfer.info.mtime) == (size, status.st_mtime)
    assert transfer.info.inode == (status.st_dev, status.st_ino)


@pytest.mark.parametrize("new_size", [5, 2 * CHUNK, 3 * CHUNK])
def test_a_file_that_changes_while_read_is_refused(origin, root, new_size):
    path = root / "x"
    path.write_bytes(bytes(2 * CHUNK))
    os.utime(path, (1, 1))
    with origin.open(str(path)) as transfer:
        next(transfer.chunks)
        path.write_bytes(b"x" * new_size)
        with pytest.raises(ObjectChangingError):
            list(transfer.chunks)


def test_a_pipe_or_folder_is_neither_opened_nor_absent(origin, root):
    os.mkfifo(root / "pipe")
    for name in ("pipe", "db"):
        for use in (origin.stat, lambda address: read(origin, address)):
            with pytest.raises(OriginError, match="not a file"):
                use(str(root / name))


def test_a_lost_file_is_absent_but_a_lost_folder_is_unreachable(origin, root):
    for name in ("lost", "dump.tar/below"):
        with pytest.raises(ObjectAbsentError):
            read(origin, root / name)
    root.rename(root.with_name("unmounted"))
    with pytest.raises(OriginUnreachableError):
        read(origin, root / "dump.tar")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_an_unreadable_file_says_so(origin, root):
    (root / "dump.tar").chmod(0)
    with pytest.raises(OriginError, match="permission"):
        read(origin, root / "dump.tar")
