"""Decides whether an index's files are found by other names than its own, and says so."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.model.entry import Entry, Family, Flaw
from inspector.stores.base import StoreOptions
from inspector.stores.common.listed_files import choose_family
from inspector.stores.index.blob_layout.layout import BlobLayout, Finder
from inspector.stores.index.blob_layout.search import Proof, find_layout, likelier_root, try_files

_EVICTED = "A record that is wrong is evicted, not recomputed: a new hash needs a new file name."
_UNREAD = "They are not checked, unless you say --family content."
_ELSEWHERE = "Files of these names in {} are not checked. If it is the cache, give it as --root."


@dataclass(frozen=True)
class LayoutChoice:
    layout: BlobLayout | None = None
    notes: tuple[str, ...] = ()
    doubt: Flaw | None = None
    """Set if the files are left unchecked though they may all be damaged."""


def choose_layout(
    root: str, sample: Sequence[Entry], named: int, options: StoreOptions, known: BlobLayout | None
) -> LayoutChoice:
    """`named` is the number of sampled records whose files were found by their names."""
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
    found = list(map(Finder(layout).find, sample))
    if sum(is_there for _, is_there in found) <= named:
        return LayoutChoice()
    if not options.family:
        paths = (path for path, _ in found if path)
        if choose_family(layout.folder, paths, options)[0] is Family.CHECKSUM:
            return LayoutChoice(notes=(f"Few records have a file {layout.label}. {_UNREAD}",))
        unlike = f"There are files {layout.label}, but none that was tried has its record's hash"
        if (proof := try_files(layout, sample)) is Proof.PACKED:
            return LayoutChoice(notes=(f"{unlike}, as if compressed or wrapped. {_UNREAD}",))
        if proof is Proof.UNLIKE:
            return LayoutChoice(doubt=Flaw(f"{unlike}: all are encrypted, or damaged. {_UNREAD}"))
    return _chosen(layout)


def _chosen(layout: BlobLayout) -> LayoutChoice:
    return LayoutChoice(layout, (_EVICTED,) if layout.is_addressed else ())
