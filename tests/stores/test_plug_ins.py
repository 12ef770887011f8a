import hashlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import require_tool
from tests.support.scenes import payload, put, rot

EXAMPLE = Path(__file__).parents[2] / "examples/tile-cache"
STORE = "from tile_store import TileStore\nclass Broken(TileStore):\n    kind = 'bad'\n"


@pytest.fixture(autouse=True)
def _plug_ins_are_forgotten():
    yield
    for name in ("bad", "tile_store"):
        sys.modules.pop(name, None)


def tiles(root):
    put(root / "TILES", "")
    data = payload("tile")
    put(tile := root / f"12_2200_1343.{hashlib.md5(data).hexdigest()}.tile", data)
    return tile


@pytest.mark.slow
def test_the_example_works_once_it_is_installed(tmp_path, cli, monkeypatch):
    install = [require_tool("uv"), "pip", "install", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", tmp_path / "site", EXAMPLE], check=True)
    tile = tiles(root := tmp_path / ".cache/tiles")
    assert cli("check", root, "--format", "json", exits=3).json["store"]["kind"] == "folder"
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("HOME", str(tmp_path))

    assert str(root) in cli("discover").out
    assert cli.verdicts(root) == {"12/2200/1343": "ok"}
    rot(tile)
    assert cli.verdicts(tile, exits=1) == {"12/2200/1343": "damaged"}
    assert "render-tile 12/2200/1343" in cli("repair", root, "--yes").out
    cli("undo", root, "--yes")
    assert tile.exists()


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_module",
        "raise SystemExit(7)",
        "Broken = 5",
        STORE + "    recognises = standard_places = classmethod(lambda *_: 1 / 0)",
        STORE + "    __init__ = lambda *_: 1 / 0",
    ],
)
def test_a_broken_plug_in_is_named_and_breaks_no_other(tmp_path, cli, monkeypatch, source):
    put(tmp_path / "site/bad.py", source)
    points = "[cache_inspector.stores]\nbad = bad:Broken\ntiles = tile_store:TileStore\n"
    put(tmp_path / "site/bad-1.dist-info/entry_points.txt", points)
    put(tmp_path / "site/bad-1.dist-info/METADATA", "Name: bad\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.syspath_prepend(EXAMPLE)
    monkeypatch.setenv("HOME", str(tmp_path))
    tiles(root := tmp_path / ".cache/tiles")

    store = cli("check", root, "--format", "json").json["store"]

    assert store["kind"] == "tiles"
    assert "The plug-in bad is broken" in store["notes"][0]
    assert str(root) in cli("discover").out
    assert "bad is broken" in cli("check", root, "--kind", "bad", exits=2).err
