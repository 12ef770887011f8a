import pytest

from tests.cache.writers import DATA, Writer
from tests.support.http_origin import ScriptedOrigin
from tests.support.origins import close_origins


@pytest.fixture
def origin(monkeypatch):
    monkeypatch.setattr("inspector.origins.retry.PAUSES", (0, 0))
    with ScriptedOrigin({"a.bin": DATA}) as server:
        yield server
    close_origins()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "cache"


@pytest.fixture(params=["python", pytest.param("typescript", marks=pytest.mark.slow)])
def fetch(request, root, cli):
    """The `fetch` command of each language, on the cache at `root`."""
    return Writer(request.param, root, cli)
