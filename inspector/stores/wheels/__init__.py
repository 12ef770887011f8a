"""Unpacked wheels, checked by their RECORD files: uv's cache, and Python environments."""

from inspector.stores.wheels.uv import UvStore
from inspector.stores.wheels.venv import VenvStore

__all__ = ["UvStore", "VenvStore"]
