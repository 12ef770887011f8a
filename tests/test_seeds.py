"""A plain run tries the same examples every time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.seeds import dice


def test_examples_depend_neither_on_chance_nor_on_what_was_imported(tmp_path, monkeypatch):
    if settings.get_current_profile_name() == "long":
        pytest.skip("this run is meant to be random")

    def tried():
        seen = []

        @given(st.text())
        def note(text):
            seen.append(text)

        note()
        return seen, dice("any").random()

    first = tried()
    (tmp_path / "many_words.py").write_text(f"WORDS = {[f'word {n}' for n in range(500)]}")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("many_words")

    assert tried() == first
