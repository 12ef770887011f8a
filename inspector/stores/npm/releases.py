"""The package that a registry's URL stands for."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

_DEFAULT_REGISTRY = "https://registry.npmjs.org/"
_NAME = r"(?:@[^/]+/)?[^/@-][^/]*"
# Artifactory repeats the scope in the file's name.
_TARBALL = re.compile(r"(?:^|/)((?:@[^/]+/)?([^/@-][^/]*))/-/(?:@[^/]+/)?\2-([0-9][^/]*)\.tgz$")
_GITHUB_TARBALL = re.compile(r"/download/(@[^/]+/([^/]+))/([0-9][^/]*)/[0-9a-f]{40,}$")
_PACKUMENT = re.compile(rf"/({_NAME})$")


class Release(NamedTuple):
    name: str
    version: str
    path: str
    """Of its tarball, below the registry."""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


def path_of(url: str) -> str:
    """Unescaped, with no host and no query."""
    rest = url.partition("://")[2].partition("?")[0].partition("#")[0]
    return unquote(rest[rest.find("/") :]) if "/" in rest else "/"


def registry_of(url: str, name: str) -> str | None:
    """The registry under which `url` has the path `name`, with no secret. None for npm's own."""
    scheme, _, rest = url.partition("://")
    host = re.split("[/?#]", rest, maxsplit=1)[0].rpartition("@")[2]
    registry = f"{scheme}://{host}{quote(path_of(url).removesuffix(name), safe='/@:~+,=')}"
    return None if registry == _DEFAULT_REGISTRY else registry


def release_at(path: str) -> Release | None:
    """The release whose tarball a registry keeps at `path`."""
    found = (_TARBALL if "/-/" in path else _GITHUB_TARBALL).search(path)
    return Release(found[1], found[3], found[0].lstrip("/")) if found else None


def package_at(path: str) -> str | None:
    """The package whose packument a registry keeps at `path`. Its other services lie under /-/."""
    found = None if "/-/" in path else _PACKUMENT.search(path)
    return found[1] if found else None
