"""caveman's recovery store: tool results in a SQLite database that several processes share."""

from inspector.stores.caveman.store import CavemanStore

__all__ = ["CavemanStore"]
