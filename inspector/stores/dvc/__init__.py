"""DVC's object cache, and the state database that tells DVC what its working files hold."""

from inspector.stores.dvc.store import DvcStore

__all__ = ["DvcStore"]
