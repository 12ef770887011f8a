"""Decides whether to find an index's files by a blob layout, and says why or why not."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from inspector.content.sample_proof import ENOUGH_TO_DOUBT
from inspector.model.entry import Entry, Family, Flaw
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import choose_family
from inspector.stores.index.blob_layout.layout import BlobLayout, Finder, is_about_a_file
from inspector.stores.index.blob_layout.search import files_found, find_layout, likelier_root
from inspector.stores.index.record_hashes import first_with_its_hash
from inspector.system.files import head_of

_EVICTED = "A record that is wrong is evicted, not recomputed: a new hash needs a new file name."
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
    layout = find_layout(root, sample, options) if sample else None
    if layout is None:
        is_lost = options.family is Family.CONTENT and not named
        if is_lost and known:
            return _chosen(known)
        # Those may as well be the originals, which a repair must not replace unasked.
        other = likelier_root(root, sample, options) if sample and not named else None
        return LayoutChoice(notes=(_ELSEWHERE.format(other),) if other else ())
    files = files_found(layout, sample)
    if len(files) <= named:
        return LayoutChoice()
    if not options.family:
        paths = (path for path, _ in map(Finder(layout).find, sample) if path)
        if choose_family(layout.folder, paths, options)[0] is Family.CHECKSUM:
            return LayoutChoice(notes=(f"Few records have a file {layout.label}. {_UNREAD}",))
        if refusal := _try_files(layout, files):
            return refusal
    return _chosen(layout)


def _chosen(layout: BlobLayout) -> LayoutChoice:
    return LayoutChoice(layout, (_EVICTED,) if layout.is_addressed else ())


def _try_files(layout: BlobLayout, files: list[tuple[str, Entry]]) -> LayoutChoice | None:
    """Refuse a layout in which no file has its record's hash: all would be taken for damaged."""
    proof, failures = first_with_its_hash((p, e.recorded) for p, e in files if e.recorded)
    if proof:
        return None
    unlike = f"There are files {layout.label}, but none that was tried has its record's hash"
    if any(_looks_packed(path, entry.key) for path, entry in files):
        return LayoutChoice(notes=(f"{unlike}, as if compressed or wrapped. {_UNREAD}",))
    if failures >= ENOUGH_TO_DOUBT:
        return LayoutChoice(doubt=Flaw(f"{unlike}: all are encrypted, or damaged. {_UNREAD}"))
    return None


def _looks_packed(path: str, key: str) -> bool:
    is_wrapped = is_about_a_file(path) and not is_about_a_file(key)
    return is_wrapped or (head_of(path).startswith(_PACKED) and not _PACKED_NAME.search(key))
