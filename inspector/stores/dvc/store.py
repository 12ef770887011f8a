"""The store: a DVC project, or a cache that stands apart from its projects."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from inspector.model.digest import Digest
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import NotThisKindError, RepairError, StoreError
from inspector.model.step import OwnerLock, QuarantineFile, Step
from inspector.model.text import mask_urls
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.listed_files import is_inside
from inspector.stores.dvc.objects import OLD_HASH, TOP, Objects, name_of, part_of
from inspector.stores.dvc.project import Project, holds_objects, root_of

if TYPE_CHECKING:
    from inspector.stores.dvc.tracked import Tracked

_LISTINGS = os.path.join("index", "data")
"""In a state folder: where DVC keeps what it has read from .dir objects."""


class DvcStore(Store):
    kind = "dvc"

    def __init__(self, path: str, options: StoreOptions) -> None:
        from inspector.stores.dvc.state import find_states

        root = root_of(path) or (options.root and root_of(options.root))
        super().__init__(root_of(path) or path, options)
        if not os.path.isdir(path) or not (root or holds_objects(path) or _holds_old_objects(path)):
            raise NotThisKindError(
                f"{path} is no DVC project or cache.",
                hint="Give the folder that holds .dvc, or the one that `dvc cache dir` prints.",
            )
        project = self._project = Project(root) if root else None
        self._cache = project.cache if project and root_of(path) else path
        if project and not os.path.isdir(self._cache) and not is_inside(self._cache, project.root):
            raise StoreError(
                f"DVC's cache {self._cache} does not exist.",
                hint="Is its disk mounted? `dvc cache dir` prints where it should be.",
            )
        self._states = find_states(project) if project else []
        self._remote = project.remote if project and options.origin is None else None
        own = [project.own] if project else []
        outside = [] if own and is_inside(self._cache, own[0]) else [self._cache]
        self.info = StoreInfo(
            Family.CONTENT,
            (*outside, *own, *self._states),
            format="objects and state database" if self._states else "objects",
            notes=tuple(self._notes()),
            warnings=tuple(self._warnings()),
            isolation="dvc cache dir --local FOLDER",
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return root_of(path) is not None or holds_objects(path)

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        folder = os.getcwd()
        while folder != os.sep and not root_of(folder):
            folder = os.path.dirname(folder)
        return filter(None, [root_of(folder)])

    def entries(self) -> Iterator[Entry]:
        self.__dict__.pop("_tracked", None)
        yield from self._objects.entries()
        yield from self._rows()

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part in (WHOLE_STORE, TOP):
            return super().entries_of(part)
        return self._objects.entries_of(part) if part_of(part) else self._rows()

    def part_touched_by(self, path: str) -> str | None:
        from inspector.stores.dvc.state import DATABASE, PART

        if is_inside(path, self._cache):
            name = os.path.relpath(path, self._cache)
            return None if name.startswith("runs") else part_of(name) or WHOLE_STORE
        if any(path.startswith(os.path.join(state, DATABASE)) for state in self._states):
            return PART
        # Every command of DVC writes its lock, and may have changed what objects are called.
        return WHOLE_STORE if self._project and path == self._project.lock else None

    def describe(self, entry: Entry) -> Mapping[str, str]:
        if entry.traits & Trait.OBSERVED:
            return {"state database": entry.locator}
        paths = [path for path, name in self._tracked.objects.items() if name == entry.id]
        more = f" and {len(paths) - 5:,} more" if len(paths) > 5 else ""
        return {"tracked as": ", ".join(paths[:5]) + more} if paths else {}

    def locks_for(self, entry: Entry) -> Sequence[OwnerLock]:
        if not (project := self._project):
            return ()
        if project.locks_by_link and os.path.exists(project.lock):
            raise RepairError(f"DVC's lock {project.lock} is held. Wait for DVC to finish.")
        return [OwnerLock(project.lock, "DVC")]

    def command_to_refetch(self, entry: Entry) -> str:
        if not self._project or not entry.recorded or not entry.path:
            return ""
        root = self._project.root
        if not entry.traits & Trait.OBSERVED:
            output = self._tracked.outputs.get(entry.id)
            return _dvc(root, "fetch", output.path) if output else ""
        path = os.path.relpath(entry.path, root)
        name = name_of(entry.recorded.hex, entry.recorded.algorithm == OLD_HASH)
        if self._tracked.objects.get(path) != name:
            return ""  # a checkout would put another version in its place
        checkout = _dvc(root, "checkout --force", path)
        at_hand = os.path.exists(os.path.join(self._cache, name))
        return checkout if at_hand else f"{_dvc(root, 'fetch', path)} && {checkout}"

    def steps_to_refetch(
        self, entry: Entry, source: str, digest: Digest, size: int
    ) -> Sequence[Step]:
        if entry.traits & Trait.OBSERVED:
            return []
        return [*super().steps_to_refetch(entry, source, digest, size), *self._forgetting(entry)]

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        from inspector.stores.dvc.state import step_to_drop

        if entry.traits & Trait.OBSERVED:
            return [step_to_drop(entry)]
        return [*super().steps_to_evict(entry), *self._forgetting(entry)]

    def _forgetting(self, entry: Entry) -> list[Step]:
        """DVC goes on using what it once read from a damaged .dir object."""
        folders = (os.path.join(state, _LISTINGS) for state in self._states)
        listed = filter(os.path.isdir, folders) if entry.id.endswith(".dir") else ()
        return list(map(QuarantineFile, listed))

    @cached_property
    def _tracked(self) -> Tracked:
        from inspector.stores.dvc.tracked import Tracked

        return Tracked(self._project.root if self._project else None, self._cache)

    @property
    def _objects(self) -> Objects:
        return Objects(self._cache, self._tracked.outputs, self._remote)

    def _rows(self) -> Iterator[Entry]:
        from inspector.stores.dvc.state import rows_in

        for state in self._states:
            assert self._project
            yield from rows_in(state, self._project.root, self._tracked)

    def _notes(self) -> Iterator[str]:
        if not self._project:
            yield "No working file is checked, and objects have no names: give the project."
        elif self._remote:
            yield f"--online compares objects with the default remote, {mask_urls(self._remote)}."

    def _warnings(self) -> Iterator[str]:
        if self._project and not self._states:
            yield (
                f"No working file is checked: {self._project.site} holds no state of this project. "
                "If DVC runs with DVC_SITE_CACHE_DIR, set that here too."
            )


def _holds_old_objects(path: str) -> bool:
    return any(entry.recorded for entry in Objects(path, {}, None).entries())


def _dvc(root: str, action: str, target: str) -> str:
    target = target.rstrip("/")
    target = f"./{target}" if target.startswith("-") else target
    return f"dvc --cd {shlex.quote(root)} {action} {shlex.quote(target)}"
