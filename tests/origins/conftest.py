import os

import pytest

from inspector.origins import retry
from tests.support.http_origin import ScriptedOrigin
from tests.support.origins import close_origins


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    close_origins()
    yield
    close_origins()


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, noted and not taken."""
    noted = []
    monkeypatch.setattr(retry, "sleep", noted.append)
    return noted


@pytest.fixture
def server():
    with ScriptedOrigin() as origin:
        yield origin


@pytest.fixture
def other_server():
    with ScriptedOrigin() as origin:
        yield origin
