import errno
import os
import shutil
import tempfile

import pytest

from inspector.system import path_at
from tests.repair.scene import Scene


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.fixture
def other_disk(tmp_path):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs /dev/shm as a second filesystem")
    folder = tempfile.mkdtemp(dir="/dev/shm", prefix="cache-inspector-test-")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(params=["rename", "other-disk", "no-exchange"])
def quarantine(request, monkeypatch):
    """The --quarantine folder, for each way in which a file can get there."""
    if request.param == "other-disk":
        return request.getfixturevalue("other_disk")
    if request.param == "no-exchange":

        def as_on_nfs(*_):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

        monkeypatch.setattr(path_at, "_renameat2", as_on_nfs)
    return None


@pytest.fixture
def any_scene(tmp_path, quarantine):
    return Scene(tmp_path, quarantine)


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")
