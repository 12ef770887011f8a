"""Decides from a sample whether the files of an index lie near it, under other names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from inspector.content.sample_proof import ENOUGH_TO_DOUBT
from inspector.model.entry import Entry, Family, Flaw
from inspector.origins.key_paths import local_path
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import (
    TEMPORARY_SUFFIXES,
    choose_family,
    is_inside,
    path_under,
)
from inspector.stores.common.walk import is_passed_over, list_folder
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
from inspector.stores.index.record_hashes import first_with_its_hash
from inspector.system.files import head_of

_USUAL = ("objects", "blobs", "files", "data", "content", "cas", "store", "cache", "downloads")
_SHARD = re.compile(r"[0-9a-f]{1,4}")
_FILE = re.compile(r"((?:[a-z0-9]{2,8}[-_:])?)([0-9a-f]{6,128})((?:\.[\w-]{1,12}){0,3})")
_NAMINGS = [(RECORDED, ""), (KEY, ""), (ID, "")] + [
    (text, algorithm) for text in (KEY, SOURCE, ID) for algorithm in ("sha256", "md5", "sha1")
]
# These bound the search, which runs at every opening.
_NAMES, _FOLDERS, _EXAMPLES, _LAYOUTS, _DEEPEST_SHARD = 500, 30, 12, 8, 3
_UNREAD = "They are not checked, unless you say --family content."
_ELSEWHERE = "Files of these names in {} are not checked. If it is the cache, give it as --root."
# These begin gzip, zlib, zstd, xz, bzip2 and LZ4 streams, and pickles.
_PACKED = (
    b"\x1f\x8b", b"x\x01", b"x\x9c", b"x\xda", b"(\xb5/\xfd", b"\xfd7zXZ", b"BZh", b'\x04"M\x18',
    b"\x80\x03", b"\x80\x04", b"\x80\x05",
)  # fmt: skip
_PACKED_NAME = re.compile(r"(?i)\.(?:t?gz|t?bz2|t?xz|zst|lz4|pkl|crate)(?:$|\?)")


@dataclass(frozen=True)
class LayoutChoice:
    layout: BlobLayout | None = None
    notes: tuple[str, ...] = ()
    doubt: Flaw | None = None
    """This is set if the files are left unchecked though they may all be damaged."""


def choose_layout(
    root: str, sample: Sequence[Entry], named: int, options: StoreOptions, known: BlobLayout | None
) -> LayoutChoice:
    """`named` counts the sampled files found by name, and `known` is an earlier choice."""
    if named * 2 > len(sample):
        return LayoutChoice()
    near = _folders_near(root, beside=not options.root) if sample else ()
    folders = [folder for folder in near if not _is_in_origin(folder, options)]
    layout = _best_layout(folders, sample)
    if not layout and root in folders:
        layout = _by_last_names(root, sample)
    if not layout:
        if named:
            return LayoutChoice()
        if known and options.family is Family.CONTENT:
            return LayoutChoice(known)
        # Those may as well be the originals, which a repair must not replace unasked.
        others = (each for each in folders if each != root and _has_their_names(each, sample))
        return LayoutChoice(notes=tuple(map(_ELSEWHERE.format, islice(others, 1))))
    files = _files_found(layout, sample)
    if len(files) <= named:
        return LayoutChoice()
    if options.family:
        return LayoutChoice(layout)
    paths = (path for path, _ in map(Finder(layout).find, sample) if path)
    if choose_family(layout.folder, paths, options)[0] is Family.CHECKSUM:
        return LayoutChoice(notes=(f"Few records have a file {layout.label}. {_UNREAD}",))
    return _tried(layout, files)


def _tried(layout: BlobLayout, files: list[tuple[str, Entry]]) -> LayoutChoice:
    """Refuse a layout in which no file has its record's hash: all would be taken for damaged."""
    proof, failures = first_with_its_hash((p, e.recorded) for p, e in files if e.recorded)
    unlike = f"There are files {layout.label}, but none that was tried has its record's hash"
    if not proof and any(_looks_packed(path, entry.key) for path, entry in files):
        return LayoutChoice(notes=(f"{unlike}, as if compressed or wrapped. {_UNREAD}",))
    if not proof and failures >= ENOUGH_TO_DOUBT:
        return LayoutChoice(doubt=Flaw(f"{unlike}: all are encrypted, or damaged. {_UNREAD}"))
    return LayoutChoice(layout)


def _looks_packed(path: str, key: str) -> bool:
    is_wrapped = is_about_a_file(path) and not is_about_a_file(key)
    return is_wrapped or (head_of(path).startswith(_PACKED) and not _PACKED_NAME.search(key))


def _best_layout(folders: list[str], sample: Sequence[Entry]) -> BlobLayout | None:
    """The layout that has the files of the most sampled entries, if any has some."""
    scores = {}
    for folder in folders:
        for guess in list(dict.fromkeys(_layouts_in(folder)))[:_LAYOUTS]:
            for named_by, algorithm in _NAMINGS:
                layout = replace(guess, named_by=named_by, algorithm=algorithm)
                stems = filter(None, map(layout.stem_of, sample))
                found = sum(os.path.lexists(stem + layout.suffix) for stem in stems)
                if found:
                    # Metadata may lie beside each file, under the same hash.
                    scores[layout] = (not is_about_a_file(layout.suffix), found)
                    break
    return _with_suffixes(max(scores, key=scores.__getitem__), sample) if scores else None


def _has_their_names(folder: str, sample: Sequence[Entry]) -> bool:
    """Whether the folder has files under most of the records' names."""
    few, by_url = sample[:_EXAMPLES], Finder(BlobLayout(folder, named_by=LAST_NAME)).find
    paths = (by_url(entry)[0] or path_under(folder, entry.key) for entry in few)
    found = sum(os.path.isfile(path) for path in paths if path and is_inside(path, folder))
    return found * 2 > len(few)


def _by_last_names(folder: str, sample: Sequence[Entry]) -> BlobLayout | None:
    """Files named as `wget` saves them. Where two URLs end alike, that cannot tell them apart."""
    layout = BlobLayout(folder, named_by=LAST_NAME)
    files = {entry.key: path for path, entry in _files_found(layout, sample)}
    # A few may match by chance, as a URL that ends in `index.json` does.
    are_most = len(files) * 2 > len({entry.key for entry in sample})
    return layout if are_most and len(set(files.values())) == len(files) else None


def _is_in_origin(folder: str, options: StoreOptions) -> bool:
    """The files in the origin are the true objects, and no copies."""
    origin = options.origin and os.path.realpath(local_path(options.origin) or options.origin)
    return bool(origin and is_inside(os.path.realpath(folder), origin))


def _files_found(layout: BlobLayout, sample: Sequence[Entry]) -> list[tuple[str, Entry]]:
    found = zip(map(Finder(layout).find, sample), sample, strict=True)
    return [(path, entry) for (path, is_there), entry in found if path and is_there]


def _with_suffixes(layout: BlobLayout, sample: Sequence[Entry]) -> BlobLayout:
    files = _files_found(layout, sample)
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
