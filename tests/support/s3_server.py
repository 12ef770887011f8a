"""moto's S3 server on loopback: `shared_s3()` starts it once, and it ends with the tests."""

import atexit
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.support.cli import require_tool, until

_REQUEST = re.compile(r"\b(GET|HEAD|PUT|POST|DELETE|PATCH) (/\S*) HTTP/1")


class S3Server:
    def __init__(self):
        boto3 = pytest.importorskip("boto3")
        program = require_tool("moto_server")
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [program, "-H", "127.0.0.1", "-p", "0"],
                stdout=log,
                stderr=log,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
            )
        atexit.register(self.stop)
        self.url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", self._log.read_text()), 90)[
            0
        ]
        # So that a test can read back an object that it made corrupt.
        config = pytest.importorskip("botocore.config").Config(
            response_checksum_validation="when_required"
        )
        self.client = boto3.session.Session().client("s3", endpoint_url=self.url, config=config)

    def new_bucket(self):
        return Bucket(self, f"b{os.urandom(6).hex()}")

    def requests(self):
        """Every request so far, as method and path."""
        return _REQUEST.findall(re.sub(r"\x1b\[[0-9;]*m", "", self._log.read_text()))

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


class Bucket:
    def __init__(self, server, name):
        self.server, self.client, self.name = server, server.client, name
        self.client.create_bucket(Bucket=name)
        self.url = f"s3://{name}"
        self.spec = f"s3:{server.url}/{name}"
        """As restic spells it, with the server."""

    def put(self, key, data, **more):
        return self.client.put_object(Bucket=self.name, Key=key, Body=data, **more)

    def put_in_parts(self, key, parts, algorithm=None):
        """S3 wants 5 MiB in every part but the last."""
        where = {"Bucket": self.name, "Key": key}
        checksum = {"ChecksumAlgorithm": algorithm} if algorithm else {}
        where["UploadId"] = self.client.create_multipart_upload(**where, **checksum)["UploadId"]
        done = []
        for number, part in enumerate(parts, 1):
            answer = self.client.upload_part(**where, **checksum, PartNumber=number, Body=part)
            done.append({"PartNumber": number, "ETag": answer["ETag"]})
        return self.client.complete_multipart_upload(**where, MultipartUpload={"Parts": done})

    def contents(self):
        """Every object's bytes, ETag, time and class, to show that nothing changed."""
        found = {}
        for page in self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name):
            for each in page.get("Contents", []):
                data = None
                if each["StorageClass"] == "STANDARD":
                    data = self.client.get_object(Bucket=self.name, Key=each["Key"])["Body"].read()
                found[each["Key"]] = data, each
        return found

    def requests(self):
        """The requests so far to this bucket, as method and what follows the bucket's name."""
        start = f"/{self.name}"
        return [
            (method, path.removeprefix(start))
            for method, path in self.server.requests()
            if path.startswith(start)
        ]


@cache
def shared_s3():
    return S3Server()


@cache
def _service_models():
    return pytest.importorskip("botocore.loaders").create_loader()


def load_models_once(monkeypatch):
    """Each new boto3 session would spend a third of a second reading S3's description again."""
    monkeypatch.setattr("botocore.session.create_loader", lambda *_: _service_models())
