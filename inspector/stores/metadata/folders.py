"""Walks the folders of a metadata store, and pairs each metadata file with what it describes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from inspector.stores.common.skipped_folders import is_another_tools, is_passed_over
from inspector.stores.common.walk import Listing, walk
from inspector.stores.index.metadata_names import SUFFIXES, Siblings, suffix_of

_FOLDERS_SAMPLED = 300


def is_left_out(top: str, folder: str) -> bool:
    return any(map(is_passed_over, folder.split("/"))) or is_another_tools(top, f"{folder}/-")


def listings(top: str) -> Iterator[Listing]:
    """The store's folders, nearest first."""
    for listing in walk(top, nearest_first=True):
        yield listing
        listing.folders = [n for n in listing.folders if not is_left_out(top, listing.relative(n))]


def first_listings(top: str) -> Iterator[Listing]:
    return islice(listings(top), _FOLDERS_SAMPLED)


def pairs_in(listing: Listing) -> Iterator[tuple[str, str, list[str]]]:
    """Each file that may describe others: its name, its suffix, and the names of those others."""
    siblings = Siblings(listing.path, listing.files)
    for name in listing.files:
        suffix = suffix_of(name)
        described = siblings.described_by(name, suffix) if suffix else []
        if described and not siblings.is_described(name, SUFFIXES):
            yield name, suffix, described
