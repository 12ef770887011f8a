"""npm's cache (cacache). docs/stores/npm.md has the rules."""

from inspector.stores.npm.store import NpmStore

__all__ = ["NpmStore"]
