"""Reads the hashes that package-lock.json, npm-shrinkwrap.json and uv.lock pin."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from inspector.model.digest import Digest, parse_digest
from inspector.model.encoding import DEEPEST, decode_text, parse_toml
from inspector.model.entry import Entry
from inspector.model.errors import StoreError
from inspector.stores.common.records import read_small
from inspector.stores.npm.releases import path_of, release_at

_NPM_NAMES = ("package-lock.json", "npm-shrinkwrap.json")
_NPM_START = re.compile(r'\s*\{.*?"lockfileVersion"\s*:', re.DOTALL)
_UV_START = re.compile(r"(?:\s*#[^\r\n]*+)*+\s*version *= *\d+\s+(?:revision|requires-python) *=")
_LARGEST = 64 << 20
_ARCHIVES = (".tgz", ".whl", ".zip", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")


class Pin(NamedTuple):
    digest: Digest
    address: str
    """A URL or a path. Empty if the lock file leaves it to the registry."""
    release: str = ""
    """`name@version`, if it is what an npm registry publishes under that name."""


def read_lock_file(path: str) -> list[Pin] | None:
    """Its pins; None if it is no lock file. Raises `StoreError` if it is a broken one."""
    try:
        head = read_small(path, 4096)
    except OSError:
        return None
    name, start = os.path.basename(path).lower(), decode_text(head)
    is_npm = name.endswith(_NPM_NAMES) or _NPM_START.match(start)
    if not (is_npm or name == "uv.lock" or _UV_START.match(start)):
        return None
    hint = "Get a whole copy of it, with no merge conflict."
    try:
        if os.path.getsize(path) > _LARGEST:
            raise StoreError(
                f"The lock file {path} is larger than {_LARGEST >> 20} MiB, the limit.", hint=hint
            )
        text = decode_text(read_small(path, _LARGEST))
        return list(_npm_pins(json.loads(text)) if is_npm else _uv_pins(text))
    except OSError as error:
        why = str(error.strerror)
    except ValueError as error:
        why = f"it is not valid {'JSON' if is_npm else 'TOML'} ({error})"
    except RecursionError:
        why = f"it is nested too deeply (the limit is about {1000 if is_npm else DEEPEST:,} levels)"
    except (AttributeError, TypeError):
        why = f"it is not laid out as {'npm' if is_npm else 'uv'} writes it"
    raise StoreError(f"The lock file {path} cannot be read: {why}.", hint=hint)


def _npm_pins(lock: dict[str, Any]) -> Iterator[Pin]:
    if "packages" in lock:  # versions 2 and 3
        packages = [
            (package.get("name") or place.rpartition("node_modules/")[2], package)
            for place, package in lock["packages"].items()
        ]
    else:
        packages = list(_nested(lock))
    for name, package in packages:
        version, address = package.get("version", ""), package.get("resolved") or ""
        # Version 1 keeps an alias, a URL or a path in place of the version.
        if version.startswith("npm:"):
            name, _, version = version.removeprefix("npm:").rpartition("@")
        elif ":" in version:
            version, address = "", address or version
        # The hash of a Git dependency is that of one machine's own packing.
        if not package.get("integrity") or address.startswith(("git", "bitbucket:", "gist:")):
            continue
        if address:
            # A fork at a URL of its own may carry the name and version of a published release.
            release = str(release_at(path_of(address)) or "") if "://" in address else ""
        else:
            release = f"{name}@{version}"
        # npm accepts any of the hashes in the strongest algorithm, and looks at no other.
        strongest = _digest(package["integrity"], name)
        for digest in map(parse_digest, package["integrity"].split()):
            if digest and digest.algorithm == strongest.algorithm:
                yield Pin(digest, address, release)


def _nested(package: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, inner in package.get("dependencies", {}).items():
        yield name, inner
        yield from _nested(inner)


def _uv_pins(text: str) -> Iterator[Pin]:
    lock = parse_toml(text)
    for package in lock.get("package") or lock.get("distribution", []):
        source = package.get("source")
        for file in (package.get("sdist", {}), *package.get("wheels", [])):
            places = [file, source] if isinstance(source, dict) else [file]
            names = (place.get(field) for place in places for field in ("url", "path", "filename"))
            if file.get("hash") and (address := next(filter(None, names), None)):
                yield Pin(_digest(file["hash"], package.get("name", "")), address.strip())


def _digest(text: str, package: str) -> Digest:
    digest = parse_digest(text.strip())
    if digest is None or not digest.algorithm:
        raise StoreError(
            f"The lock file's hash for {package} is not a hash.", hint="Get a whole copy of it."
        )
    return digest


class Pins:
    """The pins of one lock file, by every name that an entry may have for them."""

    def __init__(self, pins: Iterable[Pin]) -> None:
        self._known: dict[tuple[str, str], list[Digest]] = {}
        for pin in pins:
            names = (
                [*_names_of(pin.address), ("file", _file_name(pin.address))] if pin.address else []
            )
            if pin.release:
                name, _, version = pin.release.rpartition("@")
                packed = f"{name.removeprefix('@').replace('/', '-')}-{version}.tgz"  # by npm pack
                names += [("release", pin.release), ("file", packed.lower())]
            for key in names:
                self._known.setdefault(key, []).append(pin.digest)

    def of(self, entry: Entry) -> Sequence[Digest]:
        """Every hash that is pinned under the surest of its names."""
        address = entry.source if entry.source and "://" in entry.source else entry.key
        names = [*_names_of(address), ("release", entry.key)]
        # A file name is the weakest clue: @a/core and @b/core both publish core-1.0.0.tgz, and
        # every site has its main.tar.gz. Only a wheel's name says all that it is.
        file = _file_name(address)
        is_release = any(kind == "release" for kind, _ in names[:-1])
        if file.endswith(".whl") or not (is_release or ("://" in address and _is_vague(file))):
            names.append(("file", file))
        return next((self._known[name] for name in names if name in self._known), ())


def _names_of(address: str) -> Iterator[tuple[str, str]]:
    """What identifies the file at a URL or a path, the surest first."""
    is_url = "://" in address
    path = path_of(address) if is_url else address
    if is_url:
        yield "url", address.partition("#")[0]
    if release := release_at(path):
        yield "release", str(release)
    elif is_url and path.endswith(_ARCHIVES):
        yield "path", path


def _file_name(address: str) -> str:
    path = path_of(address) if "://" in address else unquote(address.removeprefix("file:"))
    return path.replace("\\", "/").rpartition("/")[2].lower()


def _is_vague(file: str) -> bool:
    """Whether it lacks a package's name, a version or an archive's ending."""
    return not (file.endswith(_ARCHIVES) and re.search(r"[a-z].*-[0-9]+\.[0-9]", file))
