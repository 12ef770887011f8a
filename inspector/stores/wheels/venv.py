"""A virtual environment, or any site-packages folder."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from inspector.model.entry import Entry, Family
from inspector.model.errors import NotThisKindError
from inspector.model.window import Span
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.places import fill_in
from inspector.stores.common.walk import list_folder, require_folder
from inspector.stores.wheels import record_files

_SITE_NAMES = ("site-packages", "dist-packages")
_CHECK_ONLY = (
    "An environment is not refilled by itself, so nothing is taken out of it: reinstall the "
    "package, with the command that explain shows."
)


class VenvStore(Store):
    kind = "venv"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        notes = []
        if os.path.basename(path) in _SITE_NAMES and (environment := _environment_around(path)):
            self.path = environment
            notes.append(f"It belongs to the environment {environment}, which is read instead.")
        self._is_environment = os.path.isfile(f"{self.path}/pyvenv.cfg")
        holds_packages = (name.endswith(record_files.DIST_INFO) for name in self._folders_in(path))
        if not (self.recognises(self.path) or any(holds_packages)):
            raise NotThisKindError(
                f"{path} is no Python environment.",
                hint="Give a folder that holds pyvenv.cfg, or a site-packages folder.",
            )
        self.info = StoreInfo(
            Family.CONTENT,
            (self.path,),
            format="RECORD files",
            notes=(*notes, "Compiled files, and files with no hash in a RECORD, are left out."),
            check_only=_CHECK_ONLY,
            subject="environment",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        named = os.path.basename(path) in _SITE_NAMES and os.path.isdir(path)
        return named or os.path.isfile(f"{path}/pyvenv.cfg")

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        return fill_in(
            ("$VIRTUAL_ENV", "$UV_PROJECT_ENVIRONMENT", "{project}/.venv", "{project}/venv")
        )

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        return record_files.environment_entries(self.path, self._sites(), 0)

    def part_touched_by(self, path: str) -> str | None:
        # Packages share files, so one package's RECORD bears on the entries of others.
        package = record_files.DIST_INFO in path or path.endswith((".egg-info", ".egg"))
        return WHOLE_STORE if package or any(s.startswith(path) for s in self._sites()) else None

    def interruptions(self) -> Iterator[Span]:
        for site in self._sites():
            for name in self._folders_in(site):
                if name.startswith("~"):
                    with suppress(OSError):
                        moved = os.lstat(f"{site}/{name}").st_ctime
                        yield Span(moved, moved, f"pip left {name} behind")

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if not entry.locator:
            return {}
        facts = {
            "Package": record_files.package_of(entry.locator),
            "Installed by": record_files.installer_of(f"{self.path}/{entry.locator}"),
            "Reinstall with": self.command_to_refetch(entry),
        }
        return {label: value for label, value in facts.items() if value}

    def command_to_refetch(self, entry: Entry) -> str:
        dist_info = f"{self.path}/{entry.locator}"
        installer = record_files.installer_of(dist_info)
        requirement = record_files.package_of(dist_info).replace("@", "==")
        # A package from a folder or a URL may have a stranger's namesake in the index.
        from_index = not os.path.lexists(f"{dist_info}/direct_url.json")
        if installer not in ("pip", "uv") or not from_index or not requirement[:1].isalnum():
            return ""
        python = f"{self.path}/bin/python" if self._is_environment else "python"
        # Past the cache: through a hard link, its copy has the same fault.
        if installer == "uv":
            words = ["uv", "pip", "install", "--python", python, "--reinstall", "--no-cache"]
        else:
            words = [python, "-m", "pip", "install", "--force-reinstall", "--no-cache-dir"]
        return shlex.join([*words, "--no-deps", requirement])

    def _sites(self) -> list[str]:
        return record_files.site_packages_of(self.path) if self._is_environment else [self.path]

    @staticmethod
    def _folders_in(folder: str) -> Iterator[str]:
        yield from list_folder(folder, "").folders


def _environment_around(site: str) -> str | None:
    folder = os.path.dirname(site)
    for _ in range(2):  # Lib/site-packages, or lib/pythonX.Y/site-packages
        if os.path.isfile(f"{(folder := os.path.dirname(folder))}/pyvenv.cfg"):
            return folder
    return None
