"""Finds from a sample whether the files of an index lie near it, under other names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import islice

from inspector.content.sample_proof import ENOUGH_TO_DOUBT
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
from inspector.stores.index.proofs import first_with_its_hash
from inspector.system.files import head_of

_USUAL = ("objects", "blobs", "files", "data", "content", "cas", "store", "cache", "downloads")
_SHARD = re.compile(r"[0-9a-f]{1,4}")
_FILE = re.compile(r"((?:[a-z0-9]{2,8}[-_:])?)([0-9a-f]{6,128})((?:\.[\w-]{1,12}){0,3})")
_NAMINGS = [(RECORDED, ""), (KEY, ""), (ID, "")] + [
    (text, algorithm) for text in (KEY, SOURCE, ID) for algorithm in ("sha256", "md5", "sha1")
]
_PACKED = (
    b"\x1f\x8b", b"x\x01", b"x\x9c", b"x\xda", b"(\xb5/\xfd", b"\xfd7zXZ", b"BZh", b'\x04"M\x18',
    b"\x80\x03", b"\x80\x04", b"\x80\x05",
)  # fmt: skip
_PACKED_NAME = re.compile(r"(?i)\.(?:t?gz|t?bz2|t?xz|zst|lz4|pkl|crate)(?:$|\?)")
_NAMES, _FOLDERS, _EXAMPLES, _SHAPES, _DEEPEST_SHARD = 500, 30, 12, 8, 3


def find_layout(root: str, sample: Sequence[Entry], options: StoreOptions) -> BlobLayout | None:
    """The layout that has the files of the most sampled entries, if any has some."""
    best = (False, 0)
    chosen = None
    for folder in _places_for_copies(root, options):
        for shape in list(dict.fromkeys(_shapes_in(folder)))[:_SHAPES]:
            for named_by, algorithm in _NAMINGS:
                layout = replace(shape, named_by=named_by, algorithm=algorithm)
                stems = filter(None, map(layout.stem_of, sample))
                found = sum(os.path.lexists(stem + layout.suffix) for stem in stems)
                # A description may lie beside each file, under the same hash.
                score = (not is_about_a_file(layout.suffix), found)
                if found and score > best:
                    best, chosen = score, layout
                if found:
                    break
    if chosen:
        return _with_suffixes(chosen, sample)
    return None if _is_in_origin(root, options) else _by_last_names(root, sample)


def likelier_root(root: str, sample: Sequence[Entry], options: StoreOptions) -> str | None:
    """A folder near `root` that has files under most of the records' names."""
    few = sample[:_EXAMPLES]
    for folder in _places_for_copies(root, options):
        by_url = Finder(BlobLayout(folder, (), 0, 0, "", "", LAST_NAME)).find
        paths = (by_url(entry)[0] or path_under(folder, entry.key) for entry in few)
        found = sum(os.path.isfile(path) for path in paths if path and is_inside(path, folder))
        if folder != root and found * 2 > len(few):
            return folder
    return None


class Proof(Enum):
    """What a trial of a layout's files shows."""

    AS_HASHED = auto()
    PACKED = auto()
    """They look compressed or wrapped, so that all would be taken for damaged."""
    UNLIKE = auto()
    """Several lack their hash, and nothing shows why: all may be encrypted, or all damaged."""


def try_files(layout: BlobLayout, sample: Sequence[Entry]) -> Proof:
    files = _files_of(layout, sample)
    proof, failures = first_with_its_hash((p, e.recorded) for p, e in files if e.recorded)
    if not proof and any(
        (is_about_a_file(path) and not is_about_a_file(entry.key))
        or (head_of(path).startswith(_PACKED) and not _PACKED_NAME.search(entry.key))
        for path, entry in files
    ):
        return Proof.PACKED
    return Proof.AS_HASHED if proof or failures < ENOUGH_TO_DOUBT else Proof.UNLIKE


def _by_last_names(folder: str, sample: Sequence[Entry]) -> BlobLayout | None:
    """As `wget` saves them. Where two URLs end alike, the name cannot tell whose file it is."""
    layout = BlobLayout(folder, (), 0, 0, "", "", LAST_NAME)
    files = {entry.key: path for path, entry in _files_of(layout, sample)}
    # A few may match by chance, as a URL that ends in `index.json` does.
    are_most = len(files) * 2 > len({entry.key for entry in sample})
    return layout if are_most and len(set(files.values())) == len(files) else None


def _places_for_copies(root: str, options: StoreOptions) -> Iterator[str]:
    near = _folders_near(root, beside=not options.root)
    return (folder for folder in near if not _is_in_origin(folder, options))


def _is_in_origin(folder: str, options: StoreOptions) -> bool:
    """Files there are the true objects, and no copies."""
    origin = options.origin and os.path.realpath(local_path(options.origin) or options.origin)
    return bool(origin and is_inside(os.path.realpath(folder), origin))


def _files_of(layout: BlobLayout, sample: Sequence[Entry]) -> list[tuple[str, Entry]]:
    finder = Finder(layout)
    found = ((*finder.find(entry), entry) for entry in sample)
    return [(path, entry) for path, is_there, entry in found if path and is_there]


def _with_suffixes(layout: BlobLayout, sample: Sequence[Entry]) -> BlobLayout:
    files = [
        (path, layout.stem_of(entry) or "", entry) for path, entry in _files_of(layout, sample)
    ]
    pairs = [(path.removeprefix(stem), entry.key.partition("?")[0]) for path, stem, entry in files]
    beside = (f"{stem}.json" for path, stem, _ in files if path != f"{stem}.json")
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


def _shapes_in(folder: str) -> Iterator[BlobLayout]:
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
