"""npm's cache as a store: an index of URLs over files that are named by their hash."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from inspector.model.encoding import decode_text
from inspector.model.entry import Entry, Family, Trait
from inspector.model.errors import NotThisKindError
from inspector.model.step import Book, DropRecord, Edit, EditOutcome, Step
from inspector.model.text import mask_urls
from inspector.stores.base import WHOLE_STORE, Store, StoreInfo, StoreOptions
from inspector.stores.common.records import (
    GONE,
    Failures,
    all_unreadable,
    files_under,
    listing,
    read_small,
)
from inspector.stores.common.walk import require_folder

_INDEX, _CONTENT, _TMP = "index-v5", "content-v2", "tmp"
# A part is one of the 256 folders of either tree. Those of the index sort first, so that when
# both change, content is known to be named before it is listed.
_BUCKETS, _FILES = "buckets/", "files/"
_HEADERS = ("content-type", "content-encoding", "date", "last-modified", "cache-control")
_EVIDENCE = (
    "Check before you run `npm cache verify` or retry the install: "
    "both delete damaged files, and with them the evidence."
)


def _root_of(path: str) -> str | None:
    for root in (path, os.path.join(path, "_cacache")):
        if os.path.isdir(f"{root}/{_INDEX}") or os.path.isdir(f"{root}/{_CONTENT}"):
            return root
        if os.path.basename(root) == "_cacache" and os.path.isdir(root):
            return root
    return None


class NpmStore(Store):
    kind = "npm"

    def __init__(self, path: str, options: StoreOptions) -> None:
        if (root := _root_of(path)) is None:
            raise NotThisKindError(
                f"{path} is not npm's cache: it holds no _cacache folder.",
                hint="Give the folder that `npm config get cache` prints.",
            )
        super().__init__(root, options)
        self._named: dict[str, set[str | None]] | None = None
        """The content files that each part of the index named when it was last read."""
        self.info = StoreInfo(
            Family.CONTENT,
            (root,),
            format="cacache, index version 5",
            warnings=(_EVIDENCE,),
            isolation='npm_config_cache="$(mktemp -d)"',
        )

    @classmethod
    def recognises(cls, path: str) -> bool:
        return _root_of(path) is not None

    @classmethod
    def standard_places(cls) -> Iterable[str]:
        chosen = [value for name, value in os.environ.items() if name.lower() == "npm_config_cache"]
        folders = [*chosen, *_caches_in_npmrc(), "~/.npm"]
        return [os.path.abspath(os.path.expanduser(f"{each}/_cacache")) for each in folders if each]

    def entries(self) -> Iterator[Entry]:
        failures: Failures = []
        require_folder(self.path)
        shards = listing(f"{self.path}/{_INDEX}", failures)
        self._named = {}
        for shard in shards:
            yield from self._in_buckets(shard.name)
        named = set().union(*self._named.values())
        for algorithm in listing(f"{self.path}/{_CONTENT}", failures):
            for shard in listing(algorithm.path, failures):
                yield from self._unnamed(f"{algorithm.name}/{shard.name}", [named])
        yield from all_unreadable(failures, self.path, WHOLE_STORE)
        yield from self._remains()

    def part_touched_by(self, path: str) -> str | None:
        tree, *rest = os.path.relpath(path, self.path).split("/")
        if tree == _INDEX and rest:
            return _BUCKETS + rest[0]
        if tree == _CONTENT and len(rest) > 1:
            return f"{_FILES}{rest[0]}/{rest[1]}"
        if tree == _TMP:
            return _TMP
        return WHOLE_STORE if tree in (_INDEX, _CONTENT, ".") else None

    def entries_of(self, part: str) -> Iterator[Entry]:
        if part.startswith(_BUCKETS):
            return self._in_buckets(part.removeprefix(_BUCKETS))
        if part.startswith(_FILES) and self._named is not None:
            return self._unnamed(part.removeprefix(_FILES), list(self._named.values()))
        return self._remains() if part == _TMP else super().entries_of(part)

    def _in_buckets(self, shard: str) -> Iterator[Entry]:
        from inspector.stores.npm.entries import in_bucket

        part, failures, found = _BUCKETS + shard, Failures(), list[Entry]()
        for file in files_under(f"{self.path}/{_INDEX}/{shard}", failures):
            try:
                if _is_bucket(file.name):
                    found += in_bucket(self.path, file.path, part)
            except GONE:
                continue
            except OSError as error:
                failures.append((file.path, error))
        if self._named is not None:
            self._named[shard] = {entry.path for entry in found}
        yield from found
        yield from all_unreadable(failures, self.path, part)

    def _unnamed(self, shard: str, named: Sequence[set[str | None]]) -> Iterator[Entry]:
        from inspector.stores.npm.entries import unnamed

        part, failures = _FILES + shard, Failures()
        for file in files_under(f"{self.path}/{_CONTENT}/{shard}", failures):
            if not any(file.path in paths for paths in named) and (
                entry := unnamed(file.path, part)
            ):
                yield entry
        yield from all_unreadable(failures, self.path, part)

    def _remains(self) -> Iterator[Entry]:
        failures: Failures = []
        for item in listing(f"{self.path}/{_TMP}", failures):
            if item.is_file(follow_symlinks=False):
                key = f"{_TMP}/{item.name}"
                yield Entry(f"remains:{key}", key, None, item.path, Trait.TEMPORARY, part=_TMP)
        yield from all_unreadable(failures, self.path, _TMP)

    def describe(self, entry: Entry) -> Mapping[str, str]:
        from inspector.stores.npm.buckets import record_in

        if entry.traits & Trait.TEMPORARY:
            return {"What": "a write that npm began; nothing ties it to a package"}
        if not entry.locator:
            unnamed = "content that no key names; npm uses it when a lock file gives its hash"
            return {} if entry.flaw else {"What": unnamed}
        facts = {"Index file": f"{self.path}/{entry.locator}"}
        if record := record_in(os.fsencode(entry.raw)):
            facts |= {"npm's key": mask_urls(record.key), "Integrity": record.integrity or ""}
            facts["Asked for"] = record.asked("accept")
            facts |= {header.capitalize(): record.answered(header) for header in _HEADERS}
        if entry.traits & Trait.GIVEN:
            facts["Vouched for by"] = "its packument in this cache, which states the same hash"
        if entry.traits & Trait.FOUND_BY_FILE:
            facts["Deleted"] = "hidden from `npm cache ls`, but npm's next fetch still uses it"
        return {label: value for label, value in facts.items() if value}

    def command_to_refetch(self, entry: Entry) -> str:
        from inspector.stores.npm import releases

        # npm does not fetch what another program keeps under a key of its own.
        if not (url := entry.source) or entry.traits & Trait.ONLY_COPY:
            return ""
        path, registry = releases.path_of(url), None
        if entry.traits & Trait.MUTABLE:
            package = releases.package_at(path)
            words = ["view", package, "name", "--prefer-online"] if package else []
            registry = releases.registry_of(url, package or "")
        elif release := releases.release_at(path):
            words = ["cache", "add", str(release)]
            registry = releases.registry_of(url, release.path)
        else:
            # A URL with a secret is not shown; the project that names it still has it.
            words = (
                ["cache", "add", url] if mask_urls(url) == url and url[0] != "-" else ["install"]
            )
        home, name = os.path.split(self.path)
        where = ["--registry", registry] if registry else []
        where += ["--cache", home] if name == "_cacache" else []
        return shlex.join(["npm", *words, *where]) if words else ""

    def steps_to_evict(self, entry: Entry) -> Sequence[Step]:
        """A tombstone would not evict, nor would the line alone: npm also reads by hash."""
        from inspector.stores.npm.buckets import TORN

        if not entry.locator:
            return super().steps_to_evict(entry)
        book = Book(self.kind, f"{self.path}/{entry.locator}", "cacache")
        if entry.flaw and entry.flaw.cause:
            return [DropRecord(book, TORN, entry.raw)]
        # Content first: cut short there, npm finds it missing and fetches it again.
        return [*super().steps_to_evict(entry), DropRecord(book, entry.id, entry.raw)]

    @classmethod
    def edit_text(
        cls, book: Book, content: bytes, edits: Sequence[Edit]
    ) -> tuple[bytes, list[EditOutcome]]:
        from inspector.stores.npm.buckets import edit

        return edit(content, edits)


def _is_bucket(name: str) -> bool:
    return len(name) == 60 and not name.strip("0123456789abcdef")


def _caches_in_npmrc() -> list[str]:
    try:
        text = decode_text(read_small(os.path.expanduser("~/.npmrc")))
    except OSError:
        return []
    found = re.findall(r"(?m)^[ \t]*cache[ \t]*=(.*)$", text)
    return [os.path.expandvars(value.strip().strip("\"'")) for value in found]
