"""A Maven repository on disk, checked by the sidecars that came with its files."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from inspector.model.digest import SIZES, Digest
from inspector.model.encoding import decode_text
from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError
from inspector.model.step import QuarantineFile, Step
from inspector.model.verdict import Cause
from inspector.model.window import Span
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.records import read_small, unreadable
from inspector.stores.common.walk import Listing, list_folder, require_folder, walk

_SIDECARS = (".sha512", ".sha256", ".sha1", ".md5")
_TRACKING = ("_remote.repositories", "_maven.repositories")
_ATTEMPTS = (".lastUpdated", "resolver-status.properties")
_BOOKKEEPING = (*_TRACKING, *_ATTEMPTS, "lastUpdated.properties", ".lock", "-local.xml")
_TEMPORARY = (".part", ".tmp", "-in-progress")
_METADATA = "maven-metadata"
_CENTRAL = "https://repo.maven.apache.org/maven2/"
_MARKS = (
    *_TRACKING, ".pom", ".lastUpdated",
    *(kind + ending for kind in (".pom", ".jar") for ending in _SIDECARS),
)  # fmt: skip
_STRAY = ""
_NO_STRAYS = (".", _METADATA, "archetype-catalog")
_GLANCED_FOLDERS, _MOST_FOLDERS, _GLANCED_NAMES, _GLANCED_POMS = 30, 300, 64, 8


class MavenStore(Store):
    kind = "maven"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        # With a family it is being read again, and a repair may have emptied it.
        if not (options.family or self.recognises(path)):
            raise NotThisKindError(
                f"{path} is not the top of a Maven repository.",
                hint="Give the folder in which the groups begin, such as ~/.m2/repository.",
            )
        self._failures: dict[str, list[Span]] = {}
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format="sidecar files",
            notes=("A file that Maven does not record as downloaded counts as an only copy.",),
            isolation='mvn -Dmaven.repo.local="$(mktemp -d)"',
            subject="repository",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        if path.endswith("/.m2/repository"):
            return os.path.isdir(path)
        marks, groups = [], []
        for mark in _some_marks(path):
            marks.append(mark)
            if mark.endswith(".pom") and (group := _group_in(f"{path}/{mark}")):
                # Only from the very top of a repository do the folders spell the groups.
                if group == ".".join(mark.split("/")[:-3]):
                    return True
                groups.append(group)
                if len(groups) >= _GLANCED_POMS:
                    break
        if groups:
            return False
        # The POMs may be what is broken or missing. Then only other files tell a repository from
        # a folder that holds one, or from downloads with a jar among them.
        if _STRAY in marks or all(mark.endswith(".pom") for mark in marks):
            return False
        holds_one = os.path.isdir(f"{path}/repository")
        return not holds_one and _STRAY not in _some_marks(path, shallow_first=True)

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        home = os.path.expanduser("~")
        words = " ".join(os.environ.get(name, "") for name in ("MAVEN_OPTS", "MAVEN_ARGS"))
        named = re.findall(r"""-Dmaven\.repo\.local=(?:"([^"]+)"|'([^']+)'|(\S+))""", words)
        yield from map("".join, named)
        settings = re.sub(r"(?s)<!--.*?-->", "", _text(f"{home}/.m2/settings.xml"))
        for place in re.findall(r"<localRepository>\s*([^<]*?)\s*</", settings):
            yield os.path.expandvars(place.replace("${user.home}", home).replace("${env.", "${"))
        yield f"{home}/.m2/repository"

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        for listing in walk(self.path):
            listing.folders[:] = [name for name in listing.folders if name[0] != "."]
            yield from self._entries_in(listing)

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part == WHOLE_STORE:
            return self.entries()
        return self._entries_in(list_folder(self.path, part))

    def part_touched_by(self, path: str) -> str | None:
        folder, name = os.path.split(os.path.relpath(path, self.path))
        if folder.startswith(".") or "/." in folder:
            return None
        artifact = os.path.basename(os.path.dirname(folder))
        # What is gone may have been a folder, unless its name is that of a file.
        is_file = name.startswith((f"{artifact}-", _METADATA)) or name.endswith(_BOOKKEEPING)
        is_file = os.path.isfile(path) or (is_file and not os.path.isdir(path))
        return folder if is_file else WHOLE_STORE

    def interruptions(self) -> Iterable[Span]:
        return [span for spans in self._failures.values() for span in spans]

    def describe(self, entry: Entry) -> Mapping[str, str]:
        name = os.path.basename(entry.id)
        repositories = _tracked(f"{self.path}/{entry.part}").get(name, [])
        facts = {
            "Artifact": _coordinates(entry.id),
            "Came from": ", ".join(each or "mvn install" for each in repositories),
            "Hash from": entry.locator,
            "Refetched by": self.command_to_refetch(entry),
        }
        return {label: value for label, value in facts.items() if value}

    def command_to_refetch(self, entry: Entry) -> str:
        artifact = _coordinates(entry.id)
        if not artifact or entry.flaw or entry.traits & Trait.TEMPORARY:
            return ""
        if "" in _tracked(f"{self.path}/{entry.part}").get(os.path.basename(entry.id), []):
            return "mvn install"
        return shlex.join(["mvn", "dependency:get", "-Dtransitive=false", f"-Dartifact={artifact}"])

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        if not entry.path:
            return []
        sidecars = filter(os.path.lexists, (entry.path + ending for ending in _SIDECARS))
        return [QuarantineFile(path) for path in (entry.path, *sidecars)]

    def _entries_in(self, listing: Listing) -> Iterator[Entry]:
        part, names = listing.folder, set(listing.files)
        if listing.error:
            yield unreadable(f"{part}/", listing.error, part)
        self._failures.pop(part, None)
        if not part or not names:
            return
        folder = f"{self.path}/{part}"
        tracked = _tracked(folder) if names.intersection(_TRACKING) else {}
        for name in listing.files:
            if name.endswith(_ATTEMPTS):
                self._failures.setdefault(part, []).extend(_failed_transfers(f"{folder}/{name}"))
            if name.endswith(_TEMPORARY):
                path = f"{folder}/{name}"
                yield Entry(
                    f"{part}/{name}", _key(part, name), None, path, Trait.TEMPORARY, part=part
                )
            elif name[0] != "." and not name.endswith((*_SIDECARS, *_BOOKKEEPING)):
                sidecars = [name + ending for ending in _SIDECARS if name + ending in names]
                yield from self._file(part, name, sidecars, tracked.get(name, []))

    def _file(
        self, part: str, name: str, sidecars: list[str], repositories: list[str]
    ) -> Iterator[Entry]:
        if name.startswith(_METADATA):
            return  # `mvn deploy` rewrites it, and leaves the old sidecar
        installed = "" in repositories
        recorded, raw, locator, others = None, "", "", []
        # `mvn install` leaves the sidecar of the download that it overwrites.
        for sidecar in () if installed else sidecars:
            relative = f"{part}/{sidecar}"
            try:
                found, line = _read_sidecar(f"{self.path}/{relative}")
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
            elif "-SNAPSHOT" not in name:  # a newer file leaves the sidecars that it did not bring
                others.append(found)
        if not recorded and name.endswith(".asc"):
            return  # nothing could be said of it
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


def _read_sidecar(path: str) -> tuple[Digest | Flaw, str]:
    """Servers write the bare hash, or a line of sha1sum or of OpenSSL."""
    content, algorithm = read_small(path, 4096), path.rpartition(".")[2]
    text = decode_text(content, "replace").strip()
    if text.startswith(("<", "{")):
        return Flaw("The sidecar is an error page, not a hash.", Cause.ERROR_PAGE), ""
    digits = f"([0-9a-fA-F]{{{2 * SIZES[algorithm]}}})"
    if found := re.search(rf"(?m)^\\?{digits}(?!\S)|[=:\s]{digits}\s*$", text):
        return Digest(algorithm, (found[1] or found[2]).lower()), text
    if len(squeezed := "".join(text.rpartition(":")[2].split())) == 2 * SIZES[algorithm]:
        with suppress(ValueError):  # as `gpg --print-md` writes it
            return Digest(algorithm, bytes.fromhex(squeezed).hex()), text
    if not text.strip("\0"):
        cause = Cause.ZERO_FILLED if text else Cause.EMPTY
    else:
        cause = Cause.TRUNCATED if re.fullmatch(r"[0-9a-fA-F]+", text) else Cause.ALTERED
    return Flaw(f"The sidecar holds no {algorithm} hash.", cause), ""


def _text(path: str) -> str:
    try:
        return os.fsdecode(read_small(path))
    except OSError:
        return ""


def _tracked(folder: str) -> dict[str, list[str]]:
    """For each file, the ids of the repositories that it came from. The empty id is local."""
    found: dict[str, list[str]] = {}
    text = _text(f"{folder}/{_TRACKING[0]}") or _text(f"{folder}/{_TRACKING[1]}")
    for name, repository in re.findall(r"(?m)^([^#\n][^>\n]*)>(.*)=\r?$", text):
        found.setdefault(name.replace("\\", ""), []).append(repository)
    return found


def _failed_transfers(path: str) -> Iterator[Span]:
    """An empty error means only that a repository does not have the file."""
    text = _text(path)
    failed = re.findall(r"(?m)^(.*)\.error=[^\r\n]", text)
    for attempt, milliseconds in re.findall(r"(?m)^(.*)\.lastUpdated=(\d{12,13})\r?$", text):
        if any(each in attempt for each in failed):
            name = os.path.basename(path).removesuffix(".lastUpdated")
            what = "metadata" if name in _ATTEMPTS else name
            moment = int(milliseconds) / 1000
            yield Span(moment, moment, f"Maven failed to download {what}")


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


def _some_marks(root: str, *, shallow_first: bool = False) -> Iterator[str]:
    """What a short descent finds of Maven's own files, and `_STRAY` for each other file."""
    waiting, filled = [""], 0
    for _ in range(_MOST_FOLDERS):
        if not waiting or filled >= _GLANCED_FOLDERS:
            return
        folder, files = waiting.pop(0 if shallow_first else -1), []
        with suppress(OSError), os.scandir(f"{root}/{folder}") as items:
            for item in islice(items, _GLANCED_NAMES):
                if item.name[0] != "." and item.is_dir(follow_symlinks=False):
                    waiting.append(f"{folder}{item.name}/")
                else:
                    files.append(item.name)
        filled += bool(files)  # groups hold only folders, and a purge leaves empty ones
        *above, version = folder.removesuffix("/").split("/")
        start = f"{above[-1]}-{version.removesuffix('SNAPSHOT')}" if len(above) > 1 else None
        is_mavens = start and any(name in _TRACKING for name in files)
        for name in files:
            if start and (name in _TRACKING or name.startswith(start)):
                if name.endswith(_MARKS):
                    yield folder + name
            elif not (is_mavens or name.startswith(_NO_STRAYS) or name.endswith(_BOOKKEEPING)):
                yield _STRAY


def _group_in(pom: str) -> str | None:
    head = re.split(r"<(?:dependenc|build|profiles|distribution)", _text(pom), maxsplit=1)[0]
    group = r"<groupId>\s*([\w.-]+)\s*</groupId>"
    found = re.search(group, re.sub(r"(?s)<parent>.*?</parent>", "", head)) or re.search(
        group, head
    )
    return found[1] if found else None
