"""Knows where a DVC project keeps its parts and its objects, and reads its configuration."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping

from inspector.model.encoding import sniff_encoding
from inspector.model.errors import StoreError

OBJECTS = os.path.join("files", "md5")
"""The objects of DVC 3 lie here, and those of DVC 2 directly in the cache."""
OLD_HASH = "md5-dos2unix"
OTHER_OLD_HASHES = ("md5-dos2unix-blocks", "md5")
"""DVC's versions differ in what they take for text."""
OBJECT_NAME = r"(?P<fan>[0-9a-f]{2})/(?P<hex>[0-9a-f]{30})(?P<listing>\.dir)?"
_USUAL_SITE = "/Library/Caches/dvc" if sys.platform == "darwin" else "/var/tmp/dvc"
_SECTION = re.compile(r"\[\s*'?(.*?)'?\s*\]\s*(?:#.*)?")
_SETTING = re.compile(r"""([\w.-]+)\s*=\s*(?:"(.*?)"|'(.*?)'|([^#]*?))\s*(?:#.*)?""")


def name_of(md5: str, legacy: bool) -> str:
    """The object's path in a cache, which is also its path in a remote."""
    return f"{md5[:2]}/{md5[2:]}" if legacy else f"{OBJECTS}/{md5[:2]}/{md5[2:]}"


def root_of(path: str) -> str | None:
    """The project of which `path` is the root, the .dvc folder or the default cache."""
    for tail in ("", "/.dvc", "/.dvc/cache", "/.dvc/cache/files", f"/.dvc/cache/{OBJECTS}"):
        root = path.removesuffix(tail) or "/"
        if path.endswith(tail) and os.path.isdir(own := os.path.join(root, ".dvc")):
            parts = ("config", "cache", "tmp")
            return root if any(os.path.exists(f"{own}/{part}") for part in parts) else None
    return None


class Project:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)  # DVC's rows hold real paths.
        self.own = os.path.join(self.root, ".dvc")
        self._settings: dict[tuple[str, str], tuple[str, str]] = {}
        for file in _configuration_files(self.own):
            self._settings |= _settings_in(file)
        self.cache = self._path("cache", "dir") or os.path.join(self.own, "cache")
        self.lock = os.path.join(self.own, "tmp", "lock")
        self.locks_by_link = self._value("core", "hardlink_lock").lower() == "true"
        named = os.environ.get("DVC_SITE_CACHE_DIR") or self._value("core", "site_cache_dir")
        self.site = os.path.abspath(os.path.join(self.root, named or _USUAL_SITE))
        """The folder under which DVC keeps the state of every project."""

    @property
    def remote(self) -> str | None:
        """The default remote, if its folder or URL alone is enough to read it."""
        section = f'remote "{self._value("core", "remote")}"'
        url = self._value(section, "url")
        # Such a remote is laid out by path, or lies on a server that its URL does not name.
        others = ("version_aware", "worktree", "endpointurl", "profile", "auth")
        is_special = any(self._value(section, name).lower() not in ("", "false") for name in others)
        if not url or is_special:
            return None
        if "://" not in url:
            return self._path(section, "url")
        return url.rstrip("/") if url.startswith(("s3://", "http://", "https://")) else None

    def _value(self, section: str, name: str) -> str:
        return self._settings.get((section, name), ("", ""))[0]

    def _path(self, section: str, name: str) -> str | None:
        value, folder = self._settings.get((section, name), ("", ""))
        return os.path.abspath(os.path.join(folder, os.path.expanduser(value))) if value else None


def _configuration_files(own: str) -> Iterator[str]:
    """The files of settings, each of which outranks those before it."""
    from platformdirs import site_config_dir, user_config_dir

    yield os.path.join(os.environ.get("DVC_SYSTEM_CONFIG_DIR") or site_config_dir("dvc"), "config")
    yield os.path.join(os.environ.get("DVC_GLOBAL_CONFIG_DIR") or user_config_dir("dvc"), "config")
    yield os.path.join(own, "config")
    yield os.path.join(own, "config.local")


def _settings_in(file: str) -> Mapping[tuple[str, str], tuple[str, str]]:
    """By section and name: the value, and the folder from which a relative path starts."""
    if not os.path.isfile(file):
        return {}
    try:
        with open(file, "rb") as stream:
            text = sniff_encoding(stream.peek()).stream(stream)
            lines = [line.strip() for line in text if "\0" not in line]
    except OSError as error:
        raise StoreError(
            f"Cannot read DVC's configuration {file}: {error.strerror}.",
            hint="It may say where the cache lies. Run as the project's owner, or with sudo.",
        ) from None
    found, section = {}, ""
    for line in lines:
        if header := _SECTION.fullmatch(line):
            section = header[1]
        elif setting := _SETTING.fullmatch(line):
            value = setting[2] or setting[3] or setting[4] or ""
            found[section, setting[1].lower()] = value, os.path.dirname(file)
    return found
