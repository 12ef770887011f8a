"""The home-made index that an agent keeps: JSON, JSON Lines, CSV or SQLite, in any naming style."""

from inspector.stores.index.store import IndexStore

__all__ = ["IndexStore"]
