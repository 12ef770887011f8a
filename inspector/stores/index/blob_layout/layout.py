"""Finds the file of each record in a layout such as `objects/ab/cdef…` or `abcdef….bin`."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from inspector.content.hashing import digest_of
from inspector.model.entry import Entry, Trait
from inspector.origins.key_paths import names_in, scheme_of
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, path_under
from inspector.stores.common.walk import list_folder
from inspector.stores.index.entries import CACHED, ENDING, NO_FILE

RECORDED, KEY, ID, SOURCE, LAST_NAME = "recorded hash", "key", "id", "URL", "end of the URL"
_ABOUT_A_FILE = re.compile(r"(?i).*\.(?:json|meta|metadata|info|headers?|etag|lock|md5|sha\d+)")


@dataclass(frozen=True)
class BlobLayout:
    folder: str
    shards: tuple[int, ...] = ()
    """How many digits name the folder at each level."""
    skipped: int = 0
    """How many digits the file's own name leaves out at the start."""
    digits: int = 0
    prefix: str = ""
    suffix: str = ""
    """The usual suffix. Each file may have its own."""
    named_by: str = RECORDED
    algorithm: str = ""
    """The hash that turns the key or URL into the name. It is empty if that is the name already."""
    takes_suffix_of_key: bool = False
    double_suffixes: bool = False
    """Whether a suffix taken from the key is `.tar.gz`, and not only `.gz`."""
    described: bool = True
    """Whether files have metadata under the same hash, so that a lone `.json` is no cached file."""

    @property
    def is_addressed(self) -> bool:
        """Whether each file's name is its recorded hash, so that neither may change alone."""
        return self.named_by == RECORDED

    def stem_of(self, entry: Entry) -> str | None:
        """The path of the entry's file, less its suffix."""
        if self.is_addressed:
            name = entry.recorded.hex if entry.recorded else None
        else:
            name = {KEY: entry.key, ID: entry.id, SOURCE: entry.source}[self.named_by]
        if name and self.algorithm:
            name = digest_of(name.encode("utf-8", "replace"), self.algorithm).hex
        if not name or len(name) < self.digits or not name.isalnum():
            return None
        return f"{self._folder_of(name)}/{self.prefix}{name[self.skipped : self.digits]}"

    def _folder_of(self, name: str) -> str:
        path, start = self.folder, 0
        for width in self.shards:
            path, start = f"{path}/{name[start : start + width]}", start + width
        return path

    @property
    def label(self) -> str:
        """The layout in words, with a made-up hash as an example."""
        if self.named_by == LAST_NAME:
            return f"in {self.folder}, named by the {LAST_NAME}"
        sample = "abcdef0123456789"
        name = f"{self.prefix}{sample[self.skipped : sum(self.shards) + 4]}...{self.suffix}"
        by = "the key" if self.named_by == ID else f"the {self.named_by}"
        by = f"the {self.algorithm} of {by}" if self.algorithm else by
        return f"{self._folder_of(sample)}/{name}, named by {by}"


def is_about_a_file(name: str) -> bool:
    """Whether a file so named, beside a cached one, more likely describes it."""
    return bool(_ABOUT_A_FILE.fullmatch(name))


class Finder:
    """Finds the entries' files during one reading of the index."""

    def __init__(self, layout: BlobLayout) -> None:
        self._layout = layout
        self._listed: dict[str, dict[str, list[str]]] = {}

    def with_file(self, entry: Entry) -> Entry:
        if entry.flaw:
            return entry
        path, is_there = self.find(entry)
        if path is None:
            return replace(entry, flaw=NO_FILE)
        # A file that is lost is not known to come back, so a repair still asks about it.
        addressed = Trait.ADDRESSED if is_there and self._layout.is_addressed else 0
        return replace(entry, path=path, traits=entry.traits | CACHED | addressed)

    def find(self, entry: Entry) -> tuple[str | None, bool]:
        """The path of its file, and whether that is there."""
        layout = self._layout
        if layout.named_by == LAST_NAME:
            return self._by_last_name(entry.key)
        stem = layout.stem_of(entry)
        if stem is None:
            return None, False
        if os.path.lexists(usual := stem + layout.suffix):
            return usual, True
        folder, _, name = stem.rpartition("/")
        key = entry.key.partition("?")[0]
        others = self._unusual_in(folder).get(name, [])
        found = [suffix for suffix in others if suffix and key.endswith(suffix)]
        found += [suffix for suffix in others if not is_about_a_file(suffix)]
        found += [suffix for suffix in others if suffix == ".json" and not layout.described]
        if found:
            return stem + found[0], True
        # Where the files have suffixes of their own, a refetch must give it the key's.
        if layout.takes_suffix_of_key and (ending := ENDING.search(key)):
            last_part = ending[0][ending[0].rfind(".") :]
            return stem + (ending[0] if layout.double_suffixes else last_part), False
        return usual, False

    def _by_last_name(self, url: str) -> tuple[str | None, bool]:
        """Some agents undo the URL's escapes and some do not."""
        escaped = re.split("[?#]", url)[0].rpartition("/")[2]
        if not scheme_of(url) or not escaped.strip(".") or not (names := names_in(url)):
            return None, False
        paths = [path_under(self._layout.folder, name) for name in (names[-1], escaped)]
        if found := next((path for path in paths if path and os.path.isfile(path)), None):
            return found, True
        # What `download?id=7` gave was saved under a name that the server chose.
        return paths[0] if "." in names[-1] and "?" not in url else None, False

    def _unusual_in(self, folder: str) -> dict[str, list[str]]:
        """By stem, the suffixes of the files that do not have the usual one."""
        if folder not in self._listed:
            found = self._listed[folder] = defaultdict(list)
            for name in list_folder(folder).files:
                stem, dot, rest = name.partition(".")
                if dot + rest != self._layout.suffix and not name.endswith(TEMPORARY_SUFFIXES):
                    found[stem].append(dot + rest)
        return self._listed[folder]
