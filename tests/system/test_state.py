import os

from inspector.system.state import read_document, write_document
from tests.support.scenes import put


def test_a_write_clears_away_what_a_killed_one_left_and_nothing_else(tmp_path):
    put(tmp_path / "windows.json.0a1b2c3d.new", "{")
    put(tmp_path / "windows.json.mine.new", "a person's own")

    write_document(str(tmp_path / "windows.json"), 1, {"a": 1})

    assert sorted(os.listdir(tmp_path)) == ["windows.json", "windows.json.mine.new"]
    assert read_document(str(tmp_path / "windows.json"), 1) == {"format": 1, "a": 1}
