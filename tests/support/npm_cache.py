"""npm caches written by hand, and a registry on loopback for the real npm."""

import base64
import gzip
import hashlib
import io
import json
import os
import subprocess
import tarfile

from tests.support.cli import require_tool
from tests.support.scenes import LONG_AGO, payload, put

REGISTRY = "https://registry.invalid/"
REQUEST = "make-fetch-happen:request-cache:"
FULL, SHORT = "application/json", "application/vnd.npm.install-v1+json; q=1.0, */*"


def tarball(name, version="1.0.0"):
    files = {
        "package.json": json.dumps({"name": name, "version": version}).encode(),
        "data.bin": payload(name + version),
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for file, data in files.items():
            member = tarfile.TarInfo(f"package/{file}")
            member.size = len(data)
            writer.addfile(member, io.BytesIO(data))
    return gzip.compress(archive.getvalue(), mtime=0)


def sri(data, algorithm="sha512"):
    return f"{algorithm}-{base64.b64encode(hashlib.new(algorithm, data).digest()).decode()}"


def tarball_path(name, version="1.0.0"):
    return f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"


def packument(name, registry=REGISTRY):
    dist = {"tarball": registry + tarball_path(name), "integrity": sri(tarball(name))}
    versions = {"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}}
    document = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return json.dumps(document).encode()


class Cacache:
    def __init__(self, home):
        self.home, self.root = home, home / "_cacache"

    def content(self, data, algorithm="sha512"):
        name = hashlib.new(algorithm, data).hexdigest()
        return self.root / "content-v2" / algorithm / name[:2] / name[2:4] / name[4:]

    def bucket(self, key):
        name = hashlib.sha256(key.encode()).hexdigest()
        return self.root / "index-v5" / name[:2] / name[2:4] / name[4:]

    def append(self, key, **fields):
        text = json.dumps({"key": key, "time": int(LONG_AGO * 1000), **fields}).encode()
        (bucket := self.bucket(key)).parent.mkdir(parents=True, exist_ok=True)
        with bucket.open("ab") as file:
            file.write(b"\n%b\t%b" % (hashlib.sha1(text).hexdigest().encode(), text))

    def add(self, key, data, algorithms=("sha512",), **fields):
        for algorithm in algorithms:
            put(self.content(data, algorithm), data)
        integrity = " ".join(sri(data, algorithm) for algorithm in algorithms)
        self.append(key, integrity=integrity, size=len(data), **fields)
        return self.content(data, algorithms[-1])

    def fetched(self, url, data, accept=None, headers=None, **options):
        asked = {"accept": accept} if accept else {}
        metadata = {"url": url, "reqHeaders": asked, "resHeaders": headers or {}}
        return self.add(REQUEST + url, data, metadata=metadata, **options)

    def package(self, name, **options):
        return self.fetched(REGISTRY + tarball_path(name), tarball(name), **options)


def publish(server, *names):
    for name in names:
        server.objects[name] = packument(name, server.url)
        server.objects[tarball_path(name)] = tarball(name)


class Npm:
    """The real client, which knows no registry but `server`."""

    def __init__(self, folder, server):
        self.cache, self.project = Cacache(folder / "npm"), folder / "project"
        put(self.project / "package.json", '{"name": "project", "version": "1.0.0"}')
        self._program = require_tool("npm")
        settings = {
            "registry": server.url,
            "cache": self.cache.home,
            "globalconfig": folder / "no-npmrc",
            "fetch_retries": 0,
            "ignore_scripts": "true",
            **dict.fromkeys(("audit", "fund", "update_notifier"), "false"),
        }
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        self._env |= {f"npm_config_{name}": str(value) for name, value in settings.items()}

    def __call__(self, *args, works=True):
        done = subprocess.run(
            [self._program, *args], cwd=self.project, env=self._env, capture_output=True, text=True
        )
        assert (done.returncode == 0) == works, done.stdout + done.stderr
        return done.stdout + done.stderr
