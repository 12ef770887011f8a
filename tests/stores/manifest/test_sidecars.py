from itertools import product

from inspector.stores.base import StoreOptions
from inspector.stores.manifest import ManifestStore
from tests.support.scenes import put, sha256


def test_the_quick_reading_of_sidecars_gives_the_entries_of_the_long_one(tmp_path, monkeypatch):
    names = ("a.iso", "deep/b c.md5.bin", "é", "stdin")
    lines = ("{h}", "{H}\r\n", "{h}  {n}\n", "{h} *{n}", "{h}  /else/{n}\n", "{h}  -\n", "{h:.40}")
    for number, (name, line, signed) in enumerate(product(names, lines, (False, True))):
        digits = sha256(put(file := tmp_path / str(number) / name, b"x"))
        put(f"{file}.sha256", line.format(h=digits, H=digits.upper(), n=file.name))
        if signed:
            put(f"{file}.sha256.sig", b"\x89")
    store = ManifestStore(str(tmp_path), StoreOptions())

    quickly = list(store.entries())
    monkeypatch.setattr("inspector.stores.manifest.store.plain_sidecar", lambda *_: None)

    assert quickly == list(store.entries())
    assert len(quickly) == len(names) * len(lines) * 2
