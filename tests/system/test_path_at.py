import pytest

from inspector.system import libc, path_at
from inspector.system.path_at import pinned


@pytest.fixture
def one(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).write_text(name)
    with pinned(str(tmp_path / "one")) as place:
        yield place


def test_exchange_swaps_two_names(tmp_path, one):
    path_at.exchange(one, one.beside("two"))
    assert [(tmp_path / name).read_text() for name in ("one", "two")] == ["two", "one"]


@pytest.mark.parametrize("has_renameat2", [True, False])
def test_rename_new_overwrites_nothing(tmp_path, one, monkeypatch, has_renameat2):
    if not has_renameat2:
        monkeypatch.setattr(libc, "LIBC", None)
    with pytest.raises(FileExistsError):
        path_at.rename_new(one, one.beside("two"))
    path_at.rename_new(one, one.beside("three"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "two": "two",
        "three": "one",
    }


def test_no_path_is_pinned_through_a_link(tmp_path):
    (tmp_path / "real/inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real")
    for name in ("link/file", "link/inner/file"):
        with pytest.raises(NotADirectoryError), pinned(str(tmp_path / name)):
            pass
