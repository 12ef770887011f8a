"""Calls that some systems lack lie in `system/` alone, and degrade."""

import errno
import os
import re
from pathlib import Path

import pytest

import inspector
from inspector.probes.roundtrip.drivers import PlainFiles

UNPORTABLE = re.compile(r"\b(?:fcntl|ctypes|posix_f\w+|fdatasync|sched_\w+|\w+xattr|O_TMPFILE)\b")


def test_only_the_system_package_makes_unportable_calls():
    top = Path(inspector.__file__).parent
    others = (path for path in top.rglob("*.py") if top / "system" not in path.parents)

    assert [path.name for path in others if UNPORTABLE.search(path.read_text())] == []


@pytest.mark.parametrize("refused", [False, True])
def test_files_are_written_where_their_pages_cannot_be_dropped(tmp_path, monkeypatch, refused):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "not here")

    monkeypatch.delattr(os, "posix_fadvise", raising=False)
    if refused:
        monkeypatch.setattr(os, "posix_fadvise", refuse, raising=False)

    handle = PlainFiles().put(str(tmp_path), b"bytes")

    assert (tmp_path / handle).read_bytes() == b"bytes"
