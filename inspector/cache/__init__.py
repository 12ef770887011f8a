"""The verified cache: a download cache that an interrupted transfer cannot poison."""

from inspector.cache.cached import Cached
from inspector.cache.errors import MismatchError, TransferError
from inspector.cache.reading import read_stats
from inspector.cache.records import Record, Stats
from inspector.cache.verified import VerifiedCache

__all__ = [
    "Cached",
    "MismatchError",
    "Record",
    "Stats",
    "TransferError",
    "VerifiedCache",
    "read_stats",
]
