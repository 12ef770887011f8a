"""A local Maven repository."""

import hashlib
import io
import zipfile

from tests.support.scenes import payload, put, rot
from tests.support.staged import Staged


def pom(name):
    return (
        '<?xml version="1.0"?>\n<project><modelVersion>4.0.0</modelVersion>\n'
        f"<groupId>org.example</groupId><artifactId>{name}</artifactId><version>1.0</version>\n"
        "</project>\n"
    ).encode()


def jar(name):
    with zipfile.ZipFile(held := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("data.bin"), payload(name))
    return held.getvalue()


def artifact(root, name, came_from="central"):
    """Returns the jar's path. An empty `came_from` is `mvn install`, and None a remote's copy."""
    folder = root / f"org/example/{name}/1.0"
    files = {f"{name}-1.0.jar": jar(name), f"{name}-1.0.pom": pom(name)}
    for file, data in files.items():
        put(folder / file, data)
        if came_from != "":
            put(folder / f"{file}.sha1", hashlib.sha1(data).hexdigest())
    if came_from is not None:
        put(folder / "_remote.repositories", "".join(f"{file}>{came_from}=\n" for file in files))
    return folder / f"{name}-1.0.jar"


def stage_maven(folder):
    for name in ("alpha", "beta"):
        victim = artifact(folder / "local", name)
        artifact(folder / "remote", name, None)
    key = "org.example:beta:1.0/beta-1.0.jar"
    return Staged("maven", folder / "local", key, lambda: rot(victim), folder / "remote")
