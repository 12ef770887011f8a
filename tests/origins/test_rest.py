import base64
import re
import subprocess

import pytest

from inspector.model.errors import UsageError
from inspector.origins.base import ObjectAbsentError, OriginUnreachableError
from inspector.origins.registry import open_origin, origin_for_source
from tests.support.cli import require_tool, until
from tests.support.scenes import payload, put, sha256, snapshot

DATA = payload("pack")
ID, OTHER = sha256(DATA), sha256(b"other")


def read(origin, name):
    address = origin.locate(name, None)
    with origin_for_source(address).open(address) as transfer:
        return b"".join(transfer.chunks)


def test_a_real_rest_server_is_read_by_the_names_of_a_repository(tmp_path):
    served, log = tmp_path / "served", tmp_path / "log"
    names = ["config", f"data/{ID[:2]}/{ID}", f"index/{ID}", f"snapshots/{ID}"]
    for name in names:
        put(served / "repo" / name, DATA)
    before = snapshot(served, times=True)
    command = [require_tool("rclone"), "serve", "restic", "--config", "", "--addr", "127.0.0.1:0"]
    with log.open("w") as said, subprocess.Popen([*command, served], stderr=said) as rclone:
        try:
            url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()))[0]
            origin = open_origin(f"rest:{url}repo/")
            for name in [*names, f"index/{ID[:2]}/{ID}"]:
                assert read(origin, name) == DATA
                assert origin.stat(origin.locate(name, None)).size == len(DATA)
            with pytest.raises(ObjectAbsentError):
                read(origin, f"index/{OTHER}")
            with pytest.raises(OriginUnreachableError, match="no restic repository"):
                read(open_origin(f"rest:{url}typo"), f"index/{ID}")
        finally:
            rclone.kill()
    assert snapshot(served, times=True) == before


def test_restics_login_is_sent_and_kept_out_of_the_address(server, monkeypatch):
    monkeypatch.setenv("RESTIC_REST_USERNAME", "me")
    monkeypatch.setenv("RESTIC_REST_PASSWORD", "hunter/2@%41")
    server.objects["config"] = DATA
    origin = open_origin(f"rest:{server.url}")

    assert read(origin, "config") == DATA
    assert "hunter" not in origin.locate("config", None)
    sent = server.requests[0].headers["Authorization"].split()[1]
    assert base64.b64decode(sent) == b"me:hunter/2@%41"


def test_what_is_no_object_or_no_url_is_refused(server):
    assert open_origin(f"rest:{server.url}").locate(f"../data/{ID}", None) is None
    with pytest.raises(UsageError, match="REST server"):
        open_origin("rest:/srv/repo")
