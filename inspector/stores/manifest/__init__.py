"""Checksum manifests in every common spelling, and folders of sidecar files."""

from inspector.stores.manifest.reader import manifest_entries
from inspector.stores.manifest.store import ManifestStore

__all__ = ["ManifestStore", "manifest_entries"]
