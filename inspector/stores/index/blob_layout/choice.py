"""Decides whether an index's files are found by other names than its own, and says so."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from inspector.model.entry import Entry, Family, Flaw, Trait
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import choose_family
from inspector.stores.index.blob_layout.layout import RECORDED, BlobLayout, Finder
from inspector.stores.index.blob_layout.search import Proof, find_layout, likelier_root, try_files
from inspector.stores.index.entries import NO_FILE

Maker = Callable[[Any, str, Any], Entry | None]

_EVICTED = "A record that is wrong is evicted, not recomputed: a new hash needs a new file name."
_UNREAD = "They are not checked, unless you say --family content."
_ELSEWHERE = "Files of these names in {} are not checked. If it is the cache, give it as --root."


@dataclass(frozen=True)
class LayoutChoice:
    shelf: BlobLayout | None = None
    notes: tuple[str, ...] = ()
    doubt: Flaw | None = None
    """Set if the files are left unchecked though they may all be damaged."""

    @property
    def by_record(self) -> bool:
        """Whether each file's name is its recorded hash, so that neither may change alone."""
        return self.shelf is not None and self.shelf.named_by == RECORDED


def choose_layout(
    root: str, sample: Sequence[Entry], named: int, options: StoreOptions, known: BlobLayout | None
) -> LayoutChoice:
    """`named` is the number of sampled records whose files were found by their names."""
    if named * 2 > len(sample):
        return LayoutChoice()
    shelf = find_layout(root, sample, options) if sample else None
    if shelf is None:
        is_lost = options.family is Family.CONTENT and not named
        if is_lost and known:
            return _chosen(known)
        # Those may as well be the originals, which a repair must not replace unasked.
        other = likelier_root(root, sample, options) if sample and not named else None
        return LayoutChoice(notes=(_ELSEWHERE.format(other),) if other else ())
    found = list(map(Finder(shelf).find, sample))
    if sum(is_there for _, is_there in found) <= named:
        return LayoutChoice()
    if not options.family:
        paths = (path for path, _ in found if path)
        if choose_family(shelf.folder, paths, options)[0] is Family.CHECKSUM:
            return LayoutChoice(notes=(f"Few records have a file {shelf.label}. {_UNREAD}",))
        unlike = f"There are files {shelf.label}, but none that was tried has its record's hash"
        if (proof := try_files(shelf, sample)) is Proof.PACKED:
            return LayoutChoice(notes=(f"{unlike}, as if compressed or wrapped. {_UNREAD}",))
        if proof is Proof.UNLIKE:
            return LayoutChoice(doubt=Flaw(f"{unlike}: all are encrypted, or damaged. {_UNREAD}"))
    return _chosen(shelf)


def _chosen(shelf: BlobLayout) -> LayoutChoice:
    return LayoutChoice(shelf, (_EVICTED,) if shelf.named_by == RECORDED else ())


def on_shelf(make: Maker, shelf: BlobLayout, traits: int) -> Maker:
    """`make`, with each entry given its file."""
    find = Finder(shelf).find
    addressed = Trait.ADDRESSED * (shelf.named_by == RECORDED)

    def make_with_file(record: Any, raw: str, locator: Any) -> Entry | None:
        entry = make(record, raw, locator)
        if entry is None or entry.flaw:
            return entry
        path, is_there = find(entry)
        if path is None:
            return replace(entry, flaw=NO_FILE)
        # A file that is lost is not known to come back, so a repair still asks about it.
        return replace(entry, path=path, traits=traits | addressed * is_there)

    return make_with_file
