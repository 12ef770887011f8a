"""A plain folder of downloads, with no recorded hashes. docs/folder-store.md has the rules."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping

from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.model.errors import NotThisKindError, StoreError
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, is_inside
from inspector.stores.common.records import GONE, all_unreadable
from inspector.stores.common.skipped_folders import is_passed_over
from inspector.stores.common.walk import require_folder
from inspector.system.state import state_root

_DOWNLOADED = Trait.DOWNLOAD | Trait.ONLY_COPY | Trait.FOUND_BY_FILE
_RESUMABLE = Trait.TEMPORARY | Trait.RESUMABLE
# Beside NAME, these say that it is unfinished.
_CONTROL_FILES = (".aria2", ".lftp-pget-status")
_COMPANIONS = (*_CONTROL_FILES, ".part", ".ytdl")
_RESUMED = (
    *_CONTROL_FILES, ".ytdl", ".crdownload", ".opdownload", ".filepart", ".!qb", ".!ut", "_.gstmp",
)  # fmt: skip
# rsync writes .NAME.Ab3dEf and the AWS CLI NAME.6eF5b5dA. Mixed case tells them from a word, a
# date or a commit.
_RANDOM_ENDING = re.compile(
    r"""(?x)
    \..+\.(?=.+[A-Z])(?=.*[a-z])[A-Za-z0-9]{6}
    | .+\.(?=[^.]*[A-F])(?=[^.]*[a-f])[0-9A-Fa-f]{8}
    """
)
_LEADS_OUT = Flaw("It is a link that leads out of the folder, and was not followed.")
_LEADS_NOWHERE = Flaw("It is a link to a file that is not there.")


class FolderStore(Store):
    """Each file is a part by itself, together with the files that mark it as unfinished."""

    kind = "folder"

    def __init__(self, path: str, options: StoreOptions) -> None:
        super().__init__(path, options)
        if not os.path.isdir(path):
            raise NotThisKindError(
                f"{path} is not a folder.", hint="Give the folder that holds it."
            )
        self._prefix, self._real = path.rstrip("/") + "/", os.path.realpath(path)
        state = os.path.relpath(os.path.realpath(state_root()), self._real)
        self._state = self._prefix + state
        # With a family it is known to be a store, which a repair or its owner may have emptied.
        if not options.family and next(self.entries(), None) is None:
            raise StoreError(
                f"{path} holds no files, so there is nothing to check.",
                hint="Check the path, and that its disk is mounted.",
            )
        self.info = StoreInfo(
            Family.CONTENT,
            (path,),
            format="plain files",
            notes=(
                "No hashes are recorded here, so each file is judged by its own format. "
                "--origin or --expected checks every byte.",
                "Virtual environments, node_modules and .git inside it are left out.",
                *self._notes_on_origin(),
            ),
            warnings=("Downloading a file again overwrites the evidence.",),
            subject="folder",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self) -> Iterator[Entry]:
        require_folder(self.path)
        return self._under(self.path)

    def part_touched_by(self, path: str) -> str | None:
        if not path.startswith(self._prefix) or path == self.path:
            return WHOLE_STORE if path == self.path else None
        folder = path
        while len(folder := os.path.dirname(folder)) > len(self._prefix):
            if self._is_left_out(folder):
                return None
        return _part_of(path[len(self._prefix) :])

    def entries_of(self, part: str) -> Iterator[Entry]:
        """For a folder that was moved in, also the entries below it, which raise no events."""
        if part == WHOLE_STORE:
            yield from self.entries()
            return
        for ending in ("", *_COMPANIONS):
            try:
                mode = os.lstat(path := self._prefix + part + ending).st_mode
            except OSError:
                continue
            if stat.S_ISREG(mode):
                yield self._file(path, os.path.lexists)
            elif stat.S_ISLNK(mode):
                yield from self._link(path)
            elif stat.S_ISDIR(mode) and not self._is_left_out(path):
                yield from self._under(path)

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if entry.traits & Trait.TEMPORARY:
            return {"What": "an unfinished transfer, to judge by its name or by a file beside it"}
        return {"Record": "none: only its format, an origin or --expected can speak for it"}

    def _under(self, top: str) -> Iterator[Entry]:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            try:
                # Twice, so that a folder of a million files is never held in memory.
                with os.scandir(folder) as items:
                    marks = {item.path for item in items if item.name.endswith(_COMPANIONS)}
                with os.scandir(folder) as items:
                    for item in items:
                        if item.is_file(follow_symlinks=False):
                            yield self._file(item.path, marks.__contains__ if marks else None)
                        elif item.is_symlink():
                            yield from self._link(item.path)
                        elif item.is_dir() and not self._is_left_out(item.path):
                            waiting.append(item.path)
            except GONE:
                continue
            except OSError as error:
                part = _part_of(folder[len(self._prefix) :])
                yield from all_unreadable([(folder, error)], self.path, part)

    def _is_left_out(self, folder: str) -> bool:
        name = os.path.basename(folder)
        # Installed packages are no downloads, and hold test files that are broken on purpose.
        installed = name == "node_modules" or os.path.lexists(f"{folder}/pyvenv.cfg")
        return installed or folder == self._state or is_passed_over(name)

    def _file(self, path: str, is_marked: Callable[[str], bool] | None) -> Entry:
        key = path[len(self._prefix) :]
        if _is_marked_unfinished(path, is_marked):
            traits = _RESUMABLE
        elif (traits := _traits_by_name(key)) & Trait.TEMPORARY and self.options.origin:
            from inspector.stores.folder.origin import origin_has

            # A finished file may be called x.tmp, and then its origin calls it that too.
            if (there := origin_has(self.options.origin, key)) is not False:
                traits = _DOWNLOADED if there else traits | Trait.ONLY_COPY
        return Entry(key, key, None, path, traits, part=_part_of(key))

    def _notes_on_origin(self) -> list[str]:
        if not self.options.origin:
            return []
        from inspector.stores.folder.origin import note_on_absent

        note = note_on_absent(self.options.origin, self.path, self._is_left_out)
        return [note] if note else []

    def _link(self, path: str) -> Iterator[Entry]:
        """A link to something inside is no entry, since its target is one."""
        key = path[len(self._prefix) :]
        if not is_inside(os.path.realpath(path), self._real):
            yield Entry(key, key, part=_part_of(key), flaw=_LEADS_OUT)
        elif not os.path.exists(path):
            yield Entry(key, key, part=_part_of(key), flaw=_LEADS_NOWHERE)


def _part_of(key: str) -> str:
    if key.endswith(_COMPANIONS) and (stem := key.rpartition(".")[0]) and stem[-1] not in "/.":
        return stem
    return key


def _is_marked_unfinished(path: str, is_marked: Callable[[str], bool] | None) -> bool:
    if not is_marked:
        return False
    if any(is_marked(path + ending) for ending in _CONTROL_FILES):
        return True
    # Firefox keeps an empty NAME beside NAME.part, and yt-dlp a NAME.ytdl.
    if is_marked(f"{path}.part") and _is_empty(path):
        return True
    stem = path.removesuffix(".part")
    return stem != path and (_is_empty(stem) or is_marked(f"{stem}.ytdl"))


def _traits_by_name(key: str) -> int:
    name = key.rpartition("/")[2]
    lower = name.lower()
    if lower.endswith(_RESUMED) or ".rsync-partial/" in key:
        return _RESUMABLE
    if lower.endswith(TEMPORARY_SUFFIXES):
        return Trait.TEMPORARY
    if _RANDOM_ENDING.fullmatch(name):
        return Trait.TEMPORARY | Trait.ONLY_COPY  # a guess, on which nothing is moved unasked
    return _DOWNLOADED


def _is_empty(path: str) -> bool:
    try:
        return not os.lstat(path).st_size
    except OSError:
        return False
