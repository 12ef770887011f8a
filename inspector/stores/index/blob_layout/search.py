"""Finds from a sample whether the files of an index lie near it, under other names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from inspector.model.entry import Entry
from inspector.origins.key_paths import local_path
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import TEMPORARY_SUFFIXES, is_inside, path_under
from inspector.stores.common.skipped_folders import is_passed_over
from inspector.stores.common.walk import list_folder
from inspector.stores.index.blob_layout.layout import (
    ID,
    KEY,
    LAST_NAME,
    RECORDED,
    SOURCE,
    BlobLayout,
    Finder,
    is_about_a_file,
)

_USUAL = ("objects", "blobs", "files", "data", "content", "cas", "store", "cache", "downloads")
_SHARD = re.compile(r"[0-9a-f]{1,4}")
_FILE = re.compile(r"((?:[a-z0-9]{2,8}[-_:])?)([0-9a-f]{6,128})((?:\.[\w-]{1,12}){0,3})")
_NAMINGS = [(RECORDED, ""), (KEY, ""), (ID, "")] + [
    (text, algorithm) for text in (KEY, SOURCE, ID) for algorithm in ("sha256", "md5", "sha1")
]
# These bound the search, which runs at every opening.
_NAMES, _FOLDERS, _EXAMPLES, _LAYOUTS, _DEEPEST_SHARD = 500, 30, 12, 8, 3


def find_layout(root: str, sample: Sequence[Entry], options: StoreOptions) -> BlobLayout | None:
    """The layout that has the files of the most sampled entries, if any has some."""
    scores = {}
    for folder in _places_for_copies(root, options):
        for guess in list(dict.fromkeys(_layouts_in(folder)))[:_LAYOUTS]:
            for named_by, algorithm in _NAMINGS:
                layout = replace(guess, named_by=named_by, algorithm=algorithm)
                stems = filter(None, map(layout.stem_of, sample))
                found = sum(os.path.lexists(stem + layout.suffix) for stem in stems)
                if found:
                    # Metadata may lie beside each file, under the same hash.
                    scores[layout] = (not is_about_a_file(layout.suffix), found)
                    break
    if scores:
        return _with_suffixes(max(scores, key=scores.__getitem__), sample)
    return None if _is_in_origin(root, options) else _by_last_names(root, sample)


def likelier_root(root: str, sample: Sequence[Entry], options: StoreOptions) -> str | None:
    """A folder near `root` that has files under most of the records' names."""
    few = sample[:_EXAMPLES]
    for folder in _places_for_copies(root, options):
        by_url = Finder(BlobLayout(folder, named_by=LAST_NAME)).find
        paths = (by_url(entry)[0] or path_under(folder, entry.key) for entry in few)
        found = sum(os.path.isfile(path) for path in paths if path and is_inside(path, folder))
        if folder != root and found * 2 > len(few):
            return folder
    return None


def _by_last_names(folder: str, sample: Sequence[Entry]) -> BlobLayout | None:
    """Files named as `wget` saves them. Where two URLs end alike, that cannot tell them apart."""
    layout = BlobLayout(folder, named_by=LAST_NAME)
    files = {entry.key: path for path, entry in files_found(layout, sample)}
    # A few may match by chance, as a URL that ends in `index.json` does.
    are_most = len(files) * 2 > len({entry.key for entry in sample})
    return layout if are_most and len(set(files.values())) == len(files) else None


def _places_for_copies(root: str, options: StoreOptions) -> Iterator[str]:
    near = _folders_near(root, beside=not options.root)
    return (folder for folder in near if not _is_in_origin(folder, options))


def _is_in_origin(folder: str, options: StoreOptions) -> bool:
    """The files in the origin are the true objects, and no copies."""
    origin = options.origin and os.path.realpath(local_path(options.origin) or options.origin)
    return bool(origin and is_inside(os.path.realpath(folder), origin))


def files_found(layout: BlobLayout, sample: Sequence[Entry]) -> list[tuple[str, Entry]]:
    finder = Finder(layout)
    found = ((*finder.find(entry), entry) for entry in sample)
    return [(path, entry) for path, is_there, entry in found if path and is_there]


def _with_suffixes(layout: BlobLayout, sample: Sequence[Entry]) -> BlobLayout:
    files = files_found(layout, sample)
    stems = {path: layout.stem_of(entry) or "" for path, entry in files}
    pairs = [(path.removeprefix(stems[path]), entry.key.partition("?")[0]) for path, entry in files]
    beside = (f"{stem}.json" for path, stem in stems.items() if path != f"{stem}.json")
    return replace(
        layout,
        takes_suffix_of_key=all(suffix and key.endswith(suffix) for suffix, key in pairs),
        double_suffixes=any(suffix.count(".") > 1 for suffix, _ in pairs),
        described=any(map(os.path.lexists, beside)),
    )


def _names_in(folder: str) -> tuple[list[str], list[str]]:
    """Some of a folder's files, and some of its folders. A link to a folder counts as one."""
    listing = list_folder(folder, limit=_NAMES)
    linked = {name for name in listing.links if os.path.isdir(os.path.join(folder, name))}
    files = [name for name in listing.files if name not in linked]
    return files, sorted([*listing.folders, *linked])


def _folders_near(root: str, *, beside: bool) -> Iterator[str]:
    def inside(folder: str) -> list[str]:
        _, names = _names_in(folder)
        names = [name for name in names if not (is_passed_over(name) or _SHARD.fullmatch(name))]
        return list(dict.fromkeys([*usual_in(folder), *(os.path.join(folder, n) for n in names)]))

    def usual_in(folder: str) -> list[str]:
        return list(filter(os.path.isdir, (os.path.join(folder, name) for name in _USUAL)))

    yield root
    near = inside(root)[:_FOLDERS]
    if beside:
        near += [each for each in usual_in(os.path.dirname(root)) if each != root]
    yield from near
    usual = (folder for folder in near if os.path.basename(folder).lstrip("._") in _USUAL)
    deeper = (inner for folder in usual for inner in inside(folder))
    yield from islice(deeper, _FOLDERS)


def _layouts_in(folder: str) -> Iterator[BlobLayout]:
    for shards, (prefix, name, suffix) in islice(_examples(folder, ()), _EXAMPLES * 4):
        widths, start = tuple(map(len, shards)), "".join(shards)
        if name.startswith(start):
            yield BlobLayout(folder, widths, 0, len(name), prefix, suffix)
        if start:
            yield BlobLayout(folder, widths, len(start), len(start) + len(name), prefix, suffix)


def _examples(
    folder: str, shards: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Files that are named like hashes: the folders that lead to each, and its name's parts."""
    files, folders = _names_in(os.path.join(folder, *shards))
    names = (_FILE.fullmatch(name) for name in files if not name.endswith(TEMPORARY_SUFFIXES))
    yield from ((shards, name.groups()) for name in islice(filter(None, names), _EXAMPLES))
    if len(shards) < _DEEPEST_SHARD:
        inner = filter(_SHARD.fullmatch, folders)
        for name in inner if not shards else islice(inner, _EXAMPLES):
            yield from _examples(folder, (*shards, name))
