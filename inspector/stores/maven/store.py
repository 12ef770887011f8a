"""A Maven repository on disk, checked by the sidecars that came with its files."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from inspector.model.entry import Entry, Flaw, Trait
from inspector.model.window import Span
from inspector.stores.base import WHOLE_STORE, StoreOptions
from inspector.stores.common.records import text_or_empty, unreadable
from inspector.stores.common.sidecar import read_sidecar
from inspector.stores.common.tree import TreeStore
from inspector.stores.common.walk import Listing
from inspector.stores.maven.bookkeeping import (
    ATTEMPTS,
    BOOKKEEPING,
    METADATA,
    SIDECARS,
    TRACKING,
    failed_transfers,
    repositories_by_file,
)
from inspector.stores.maven.recognition import is_repository

_TEMPORARY = (".part", ".tmp", "-in-progress")
_CENTRAL = "https://repo.maven.apache.org/maven2/"


class MavenStore(TreeStore):
    kind, title, subject = "maven", "sidecar files", "repository"
    refusal = "is not the top of a Maven repository."
    hint = "Give the folder in which the groups begin, such as ~/.m2/repository."
    companions = SIDECARS
    notes = ("A file that Maven does not record as downloaded counts as an only copy.",)
    isolation = 'mvn -Dmaven.repo.local="$(mktemp -d)"'

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        self._failures: dict[str, list[Span]] = {}

    @classmethod
    def recognises(cls, path: str) -> bool:
        return is_repository(path)

    def can_open(self) -> bool:
        """With a family it is being read again, and a repair may have emptied it."""
        return bool(self.options.family) or super().can_open()

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        home = os.path.expanduser("~")
        words = " ".join(os.environ.get(name, "") for name in ("MAVEN_OPTS", "MAVEN_ARGS"))
        named = re.findall(r"""-Dmaven\.repo\.local=(?:"([^"]+)"|'([^']+)'|(\S+))""", words)
        yield from map("".join, named)
        settings = re.sub(r"(?s)<!--.*?-->", "", text_or_empty(f"{home}/.m2/settings.xml"))
        for place in re.findall(r"<localRepository>\s*([^<]*?)\s*</", settings):
            yield os.path.expandvars(place.replace("${user.home}", home).replace("${env.", "${"))
        yield f"{home}/.m2/repository"

    def enters(self, folder: str) -> bool:
        return not os.path.basename(folder).startswith(".")

    def part_touched_by(self, path: str) -> str | None:
        folder, name = os.path.split(os.path.relpath(path, self.path))
        if folder.startswith(".") or "/." in folder:
            return None
        artifact = os.path.basename(os.path.dirname(folder))
        # What is gone may have been a folder, unless its name is that of a file.
        is_file = name.startswith((f"{artifact}-", METADATA)) or name.endswith(BOOKKEEPING)
        is_file = os.path.isfile(path) or (is_file and not os.path.isdir(path))
        return folder if is_file else WHOLE_STORE

    def interruptions(self) -> Iterable[Span]:
        return [span for spans in self._failures.values() for span in spans]

    def facts_of(self, entry: Entry) -> Mapping[str, str | None]:
        return {
            "Artifact": _coordinates(entry.id),
            "Came from": ", ".join(each or "mvn install" for each in self._repositories_of(entry)),
            "Hash from": entry.locator,
            "Refetched by": self.command_to_refetch(entry),
        }

    def _repositories_of(self, entry: Entry) -> list[str]:
        by_file = repositories_by_file(f"{self.path}/{entry.part}")
        return by_file.get(os.path.basename(entry.id), [])

    def command_to_refetch(self, entry: Entry) -> str:
        artifact = _coordinates(entry.id)
        if not artifact or entry.flaw or entry.traits & Trait.TEMPORARY:
            return ""
        if "" in self._repositories_of(entry):
            return "mvn install"
        return shlex.join(["mvn", "dependency:get", "-Dtransitive=false", f"-Dartifact={artifact}"])

    def entries_in(self, listing: Listing, part: str) -> Iterator[Entry]:
        self._failures.pop(part, None)
        if not part:
            return
        names = set(listing.files)
        tracked = repositories_by_file(listing.path) if names.intersection(TRACKING) else {}
        for name in listing.files:
            path = f"{listing.path}/{name}"
            if name.endswith(ATTEMPTS):
                self._failures.setdefault(part, []).extend(failed_transfers(path))
            elif name.endswith(_TEMPORARY):
                key = _key(part, name)
                yield Entry(listing.relative(name), key, None, path, Trait.TEMPORARY, part=part)
            # `mvn deploy` rewrites the metadata and leaves its old sidecar, so it is left out.
            elif not name.startswith((".", METADATA)) and not name.endswith(SIDECARS + BOOKKEEPING):
                sidecars = [name + ending for ending in SIDECARS if name + ending in names]
                yield from self._file(part, name, sidecars, tracked.get(name, []))

    def _file(
        self, part: str, name: str, sidecars: list[str], repositories: list[str]
    ) -> Iterator[Entry]:
        installed = "" in repositories
        recorded, raw, locator, others = None, "", "", []
        # `mvn install` leaves the sidecar of the download that it overwrites.
        for sidecar in () if installed else sidecars:
            relative = f"{part}/{sidecar}"
            try:
                found, line = read_sidecar(f"{self.path}/{relative}")
            except FileNotFoundError:
                continue
            except OSError as error:
                yield unreadable(relative, error, part)
                continue
            if isinstance(found, Flaw):
                path = f"{self.path}/{relative}"
                yield Entry(relative, _key(part, sidecar), None, path, part=part, flaw=found)
            elif not recorded:
                recorded, raw, locator = found, line, sidecar
            elif "-SNAPSHOT" not in name:  # A new snapshot leaves the sidecars of the last.
                others.append(found)
        if not recorded and name.endswith(".asc"):
            return  # Nothing could be said of a signature with no sidecar.
        traits = Trait.FOUND_BY_FILE | Trait.DOWNLOAD | (Trait.GIVEN if recorded else 0)
        if installed or "-SNAPSHOT" in name:
            traits |= Trait.MUTABLE
        if installed or not repositories:
            traits |= Trait.ONLY_COPY
        relative = f"{part}/{name}"
        central = "central" in repositories and not installed and self.options.origin is None
        yield Entry(
            relative,
            _key(part, name),
            recorded,
            f"{self.path}/{relative}",
            traits,
            raw,
            source=_CENTRAL + relative if central else None,
            name=relative,
            part=part,
            locator=locator,
            other_hashes=tuple(others),
        )


def _key(folder: str, name: str) -> str:
    names = folder.split("/")
    if len(names) > 2 and name.startswith(f"{names[-2]}-"):
        return f"{'.'.join(names[:-2])}:{names[-2]}:{names[-1]}/{name}"
    return f"{folder}/{name}"


def _coordinates(relative: str) -> str:
    """GROUP:ARTIFACT:VERSION:TYPE[:CLASSIFIER], if the path is that of an artifact."""
    if relative.count("/") < 3:
        return ""
    *group, artifact, version, name = relative.split("/")
    spelled = re.escape(version).replace("SNAPSHOT", r"(?:SNAPSHOT|\d{8}\.\d{6}-\d+)")
    if not (found := re.fullmatch(rf"{re.escape(artifact)}-{spelled}(?:-([^.]+))?\.(.+)", name)):
        return ""
    return ":".join(filter(None, [".".join(group), artifact, version, found[2], found[1]]))
