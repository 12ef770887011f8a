from itertools import product
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.model.entry import Family
from inspector.stores.base import StoreOptions
from inspector.stores.manifest import ManifestStore
from tests.support.scenes import put, sha256
from tests.support.seeds import examples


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


def usually(usual, *odd):
    return st.sampled_from([usual] * 2 * len(odd) + list(odd))


SIDECAR = st.fixed_dictionaries(
    {
        "name": usually("a.iso", "b c", "é", "stdin", "U", "x.md5", "a..b", "sha1.bin", "c "),
        "ending": usually(".sha256", ".sha256sum", ".SHA256", ".md5", ".sha256.txt"),
        "start": usually("", " ", "\\", "\ufeff", "# note\n"),
        "digits": usually("ab" * 32, "AB" * 32, "12" * 32, "ab" * 16, "a" * 63),
        "rest": usually("  {}", "", " *{}", " {}", "  ./{}", "  other", "  -", "  {} ", " *"),
        "end": usually("\n", "", "\r\n", "\r", "\n\n", "\0", "\n\0\0"),
        "beside": usually("", ".sig", ".asc"),
        "has_file": usually(True, False),
    }
)


@examples(40)
@given(st.lists(SIDECAR, max_size=8))
def test_any_sidecar_reads_the_same_with_and_without_the_shortcut(tmp_path, sidecars):
    root = mkdtemp(dir=tmp_path)
    for name in "ab":
        put(f"{root}/{name}.sha256", "ab" * 32)
    for number, each in enumerate(sidecars):
        file, rest = f"{root}/{number}/{each['name']}", each["rest"].format(each["name"])
        put(file + each["ending"], each["start"] + each["digits"] + rest + each["end"])
        if each["beside"]:
            put(file + each["ending"] + each["beside"], b"\x89")
        if each["has_file"]:
            put(file, b"x")
    store = ManifestStore(root, StoreOptions(family=Family.CONTENT))

    quickly = list(store.entries())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("inspector.stores.manifest.store.plain_sidecar", lambda *_: None)
        assert list(store.entries()) == quickly
