import subprocess
import sys

import pytest

from inspector.model.errors import UsageError
from inspector.origins.registry import open_origin, origin_for_source
from tests.support.origins import close_origins


def test_an_origin_is_shared_until_closed_and_asks_nothing(server, tmp_path):
    for spec in (server.url, str(tmp_path), tmp_path.as_uri()):
        first = open_origin(spec)
        assert open_origin(spec) is first
        close_origins()
        assert open_origin(spec) is not first
    assert server.requests == []


def test_a_relative_folder_follows_the_working_directory(tmp_path, monkeypatch):
    for name in ("a", "b"):
        (tmp_path / name / "v1:old").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / name)
        assert open_origin("v1:old").folder == str(tmp_path.resolve() / name / "v1:old")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("/no/such/folder", "does not exist"),
        (__file__, "not a folder"),
        ("", "empty"),
        ("gopher://me:hunter2@example.invalid/", "gopher: are not supported"),
        ("file://nas/share", "no folder on this machine"),
        ("http://", "not a valid HTTP URL"),
        ("http:/example.invalid", "not a valid HTTP URL"),
        ("https://me:hunter2/x@example.invalid/", "not a valid HTTP URL"),
        ("http://example.invalid:99999/", "not a valid HTTP URL"),
        ("http://a..invalid/", "not a valid HTTP URL"),
    ],
)
def test_a_bad_origin_names_the_cause_and_no_secret(spec, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        open_origin(spec)
    assert caught.value.hint
    assert "hunter2" not in str(caught.value)


def test_a_source_is_read_where_it_says(server, tmp_path):
    server.objects["a b"] = b"data"
    path = tmp_path / "a b"
    path.write_bytes(b"data")
    for source in (str(path), path.as_uri(), server.url_of("a b") + "?sig=1"):
        origin = origin_for_source(source)
        with origin.open(origin.locate("another/key", source)) as transfer:
            assert b"".join(transfer.chunks) == b"data"
        assert not origin.is_foreign(source)


@pytest.mark.parametrize("source", ["ftp://h/x", "a/b", "", "C:\\x", "file://nas/x", "http://"])
def test_a_source_that_cannot_be_read_has_no_origin(source):
    assert origin_for_source(source) is None


def test_a_folder_origin_does_not_import_httpx(tmp_path):
    code = (
        "import sys; from inspector.origins.registry import open_origin;"
        f"open_origin({str(tmp_path)!r}); print({{'httpx', 'ssl'}} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
