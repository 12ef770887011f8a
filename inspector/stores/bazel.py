"""Bazel's repository cache: each download lies in a folder that is named by its hash."""

from __future__ import annotations

from inspector.model.entry import Trait
from inspector.stores.common.blobs import BlobStore


class BazelStore(BlobStore):
    kind, title = "bazel", "Bazel repository cache"
    markers = folders = ("content_addressable",)
    places = (
        "$XDG_CACHE_HOME/bazel/_bazel_*/cache/repos/v1",
        "~/.cache/bazel/_bazel_*/cache/repos/v1",
        "~/Library/Caches/bazel/_bazel_*/cache/repos/v1",
        "/private/var/tmp/_bazel_*/cache/repos/v1",
    )
    files = r"content_addressable/(?P<algorithm>[a-z0-9+._-]+)/(?P<hex>[0-9a-fA-F]{32,128})/file"
    temporary = r"content_addressable/[^/]+/[^/]+/tmp-[^/]+"
    traits = Trait.ADDRESSED | Trait.DOWNLOAD | Trait.FOUND_BY_FILE
    has_listings = False
    refetch = "bazel fetch //..."
